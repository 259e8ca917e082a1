from tests.support.source_fixtures import loader
from tests.support.workspace_fixtures import own_project, project, workspace

__all__ = ["loader", "own_project", "project", "workspace"]
