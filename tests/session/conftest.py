from tests.support.workspace_fixtures import own_project, project, workspace

__all__ = ["own_project", "project", "workspace"]
