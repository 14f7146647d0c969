"""The output of DataHub's own connectors, repeated under fresh URNs."""

import re
from itertools import count, islice

from msgspec.structs import replace

from streams.model.metamodel.loading import load_model
from streams.model.pipeline.records import Proposal
from streams.translate.files.records import proposals_of_record
from tests.support import corpus

# Where a name begins, in each kind of URN that the corpus has many of.
_BEFORE_NAME = re.compile(
    r"urn:li:dataset:\(urn:li:dataPlatform:[^,]+,"
    r"|urn:li:(?:dataFlow|chart|dashboard):\([^,]+,"
    r"|urn:li:(?:container|tag|query|assertion|dataProcessInstance|glossaryTerm):"
)


def repeated_corpus(size: int) -> list[Proposal]:
    """Empty where the corpus is absent."""
    if not (corpus.ROOT / "datahub").is_dir():
        return []
    model = load_model()
    once = [
        proposal for _, record in corpus.datahub_records() for proposal in proposals_of_record(model, record)
    ]
    return list(islice((_renamed(proposal, f"c{copy}") for copy in count() for proposal in once), size))


def _renamed(proposal: Proposal, prefix: str) -> Proposal:
    def rename(text: str) -> str:
        return _BEFORE_NAME.sub(lambda found: found[0] + prefix, text)

    payload = proposal.payload and rename(proposal.payload.decode()).encode()
    return replace(proposal, urn=proposal.urn and rename(proposal.urn), payload=payload)
