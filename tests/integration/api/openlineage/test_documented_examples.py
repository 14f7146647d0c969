import re
from pathlib import Path

from tests.support.openlineage import dataset_urn, upstream_of

PAGE = Path(__file__).parents[4] / "docs" / "lineage.md"


def test_the_pages_python_examples_give_lineage(stack):
    for code in re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL):
        exec(code.replace("http://127.0.0.1:8080", stack.url), {})
    stack.wait()
    assert dataset_urn("orders", "hive") in upstream_of(stack.backend, dataset_urn("revenue", "hive"))
    assert dataset_urn("shop.raw.orders") in upstream_of(stack.backend, dataset_urn("shop.clean.orders"))
    revenue, orders = (dataset_urn(f"table.7.{name}", "alation") for name in ("mart.revenue", "sales.orders"))
    assert orders in upstream_of(stack.backend, revenue)
