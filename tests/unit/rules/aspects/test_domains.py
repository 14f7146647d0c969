from streams.model.pipeline.records import Status
from tests.support.patches import attributed, remove
from tests.support.rules import reason

SALES, RISK = "urn:li:domain:sales", "urn:li:domain:risk"
BOT = "urn:li:dataHubAction:bot"


def test_a_write_of_domains_alone_keeps_the_associations_still_listed(dataset):
    sales = {"domain": SALES, "context": "by rule"}
    dataset.put("domains", {"domains": [], "domainAssociations": [sales]})
    assert dataset["domains"]["domains"] == [SALES]
    dataset.put("domains", {"domains": [RISK, SALES]})
    assert dataset["domains"]["domainAssociations"] == [{"domain": RISK}, sales]
    assert dataset.put("domains", {"domains": [RISK, SALES]}).status is Status.UNCHANGED
    dataset.patch("domains", remove(f"/domains/{RISK}"))
    assert dataset["domains"] == {"domains": [SALES], "domainAssociations": [sales]}
    dataset.patch("domains", remove(f"/domainAssociations/{SALES}"))
    assert dataset["domains"] == {"domains": [], "domainAssociations": []}


def test_propagated_domains_come_last(dataset):
    propagated = attributed({"domain": SALES}, BOT)
    propagated["attribution"]["sourceDetail"] = {"propagated": "true"}
    value = {"domains": [], "domainAssociations": [propagated, {"domain": RISK}]}
    dataset.put("domains", value)
    assert dataset["domains"]["domains"] == [RISK, SALES]
    assert dataset.put("domains", value).status is Status.UNCHANGED


def test_a_client_that_reads_and_clears_only_domains_clears_both(dataset):
    dataset.put("domains", {"domains": [SALES]})
    dataset.put("domains", dataset["domains"] | {"domains": []})
    assert dataset["domains"] == {"domains": [], "domainAssociations": []}


def test_domains_that_disagree_with_their_associations_are_refused(dataset):
    assert "Cannot update both" in reason(
        dataset.put("domains", {"domains": [SALES], "domainAssociations": [{"domain": RISK}]})
    )
