"""The Dockerfile's steps, replayed, give an image that the chart's pods run in."""

import re
import shlex
import subprocess
import tomllib

import pytest

from streams.cli.service_links import IMAGE_VALUES
from tests.production.chart.cluster import running_cluster
from tests.production.chart.guide import code_under, guide_on
from tests.production.chart.values import DEFAULTS
from tests.production.image.dockerfile import image_config, stages
from tests.production.image.replay import replayed_image
from tests.support.services import REPOSITORY


def test_the_image_has_every_extra_of_the_product():
    extras = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    [installed] = re.findall(r"/source\[(.*?)\]", str(stages()))
    assert set(installed.split(",")) == extras.keys() - {"dev"}


def test_what_counts_on_the_images_values_agrees_with_them():
    config = image_config()
    assert IMAGE_VALUES.items() <= config.env.items()
    assert DEFAULTS["pods"]["podSecurityContext"]["runAsUser"] == config.user


@pytest.mark.slow
@pytest.mark.timeout(2400)
def test_the_guides_image_serves_a_proposal_and_a_recipe_as_its_user(services, tmp_path, dead_port):
    arguments = dict(re.findall(r"--build-arg (\w+)=(\S+)", code_under("Build the image")))
    with replayed_image(**arguments) as image:
        extras = "import aws_msk_iam_sasl_signer, neo4j, pymysql"
        script = f"id --user --name; python -c '{extras}'; pip --no-cache-dir check"
        as_user = ["/usr/sbin/chroot", f"--userspec={image.config.user}", image.root, "sh", "-ec", script]
        said = subprocess.check_output(as_user, env=image.config.env, text=True)
        assert said.splitlines() == ["streams", "No broken requirements found."]
        assert not (image.root / "source").exists()

        with running_cluster(tmp_path) as cluster, guide_on(cluster, services, image) as guide:
            install_after_a_mistake(guide, dead_port)
            token = guide.first_token()
            assert "<html" in guide.call(None, "GET", "/").text
            with guide.under_load(token):
                guide.run("kubectl -n streams rollout restart deployment")
                guide.run("kubectl -n streams rollout status deployment")
            guide.run_recipe(token)
            guide.run("kubectl -n streams create job verify --from=cronjob/streams-verify")
            guide.run("kubectl -n streams wait job/verify --for=condition=complete --timeout=3m")
            guide.uninstall()


def install_after_a_mistake(guide, dead_port):
    """The hook fails before any other pod exists, and its Job stays for its log."""
    with pytest.raises(AssertionError, match="failed pre-install"):
        guide.install(f"postgresql://streams@127.0.0.1:{dead_port}/streams")
    guide.run("kubectl -n streams get job/streams-migrate")
    assert {(it.component, it.exit_code) for it in guide.node.pods.values()} == {("migrate", 1)}
    assert all("is unavailable" in it.container.log.read_text() for it in guide.node.pods.values())

    url = shlex.quote(guide.backend.settings.database_url.get_secret_value())
    guide.run("kubectl -n streams delete secret database")
    guide.run(f"kubectl -n streams create secret generic database --from-literal=url={url}")
    guide.run(re.search(r"^helm .*", code_under("Install"), re.MULTILINE)[0])
