import pytest

from streams.model.pipeline.records import NO_RUN
from streams.model.pipeline.rewrites import Loop, Rewrite
from streams.projections.views.loops import loop_in


def versions(seconds, count=20, first=1, **fields):
    """Versions so many seconds apart. Each field is a function of the version's place."""
    usual = Rewrite(0, 0, "bot", None, NO_RUN, None, "", 5)
    fields = {"digest": str} | fields
    return [
        usual._replace(version=first + n, revision=round(n * seconds * 1e6))._replace(
            **{name: of(n) for name, of in fields.items()}
        )
        for n in range(count)
    ]


def alternating(n):
    return "ab"[n % 2]


@pytest.mark.parametrize(
    ("history", "is_loop"),
    [
        pytest.param(versions(120, digest=alternating), True, id="two producers, slowly"),
        pytest.param(versions(1e-6, digest=alternating), True, id="two producers in one batch"),
        pytest.param(versions(120, 9, digest=alternating), False, id="too few"),
        pytest.param(versions(1), True, id="an action with ever new values"),
        pytest.param(versions(1, digest=lambda n: "a"), True, id="an action that only stamps"),
        pytest.param(versions(1, first=1000, items=int), True, id="an action that adds without end"),
        pytest.param(versions(1, items=int), False, id="a script that fills a list"),
        pytest.param(versions(1, items=lambda n: 99 - n), False, id="a script that empties one"),
        pytest.param(versions(60), False, id="a job that reports each minute"),
        pytest.param(versions(1e-6), False, id="one batch"),
        pytest.param(versions(1, digest=alternating, run_id=lambda n: "r"), False, id="one run"),
        pytest.param(versions(1, digest=alternating, submission=lambda n: "s"), False, id="one load"),
        pytest.param(
            versions(60, digest=alternating, run_id=lambda n: f"r{n // 2}"), False, id="twice in each run"
        ),
    ],
)
def test_what_is_a_loop(history, is_loop):
    assert (loop_in("urn", "aspect", history) is not None) is is_loop


def test_a_loop_has_its_rate_and_its_writers():
    history = versions(30, digest=alternating, run_id=str, pipeline=lambda n: "dbt" if n % 2 else None)
    writers = ["the pipeline dbt as bot", "the run 16 as bot", "the run 18 as bot"]
    assert loop_in("urn", "aspect", history) == Loop("urn", "aspect", 2, writers)
