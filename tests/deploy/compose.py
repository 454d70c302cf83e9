"""The tests' compose project, which has a folder of its own in place of deploy/."""

from tests.deploy import guides
from tests.deploy.guides import Terminal
from tests.deploy.hosts import DEPLOY, IMAGE, PROJECT, ROOT


class Compose:
    """Call it with the arguments of `docker compose`, or type a guide's commands in its `terminal`."""

    def __init__(self, host, folder):
        self.host, self.folder = host, folder
        self.env = {"DOCKER_HOST": host.engine, "COMPOSE_PROJECT_NAME": PROJECT, "WOCBOTS_IMAGE": IMAGE}
        self.terminal = Terminal(folder, self.env)
        original = (DEPLOY / "compose.yaml").read_text()
        (folder / "compose.yaml").write_text(original.replace("context: ..", f"context: {ROOT}"))

    def __call__(self, *arguments, also=()):
        files = [f"--file={each}" for each in (self.folder / "compose.yaml", *also)]
        return self.host.docker("compose", *files, *arguments, env=self.env)

    def containers(self):
        found = self.host.inspect("inspect", *self("ps", "--all", "--quiet").split())
        return {each["Config"]["Labels"]["com.docker.compose.service"]: each for each in found}

    def token(self):
        return self.terminal(*guides.PRINT_TOKEN)
