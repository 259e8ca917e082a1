from tests.support.source_fixtures import loader, write

__all__ = ["loader", "write"]
