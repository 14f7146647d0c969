"""An imaginary online shop: orders flow from PostgreSQL and Kafka, through Snowflake, to Looker."""

from streams.local.demo.aspects import (
    Column,
    Entity,
    chart,
    container,
    dashboard,
    dataset,
    domain,
    flow,
    job,
    tag,
    team,
    term,
)

STOREFRONT = team("storefront", "Storefront", "Runs the web shop and its database.")
DATA_PLATFORM = team("data-platform", "Data Platform", "Runs the warehouse and its pipelines.")
FINANCE = team("finance-analytics", "Finance Analytics", "Reports on revenue and customers.")

PII = tag("pii", "Identifies a person. Mask it outside production.")
CERTIFIED = tag("certified", "Checked daily and fit for reporting.")
NET_REVENUE = term("Net Revenue", "What customers paid for their orders, less refunds, in euros.")
LIFETIME_VALUE = term("Lifetime Value", "All the net revenue from one customer.")
SALES = domain("Sales", "Orders, payments and the revenue that they bring.")

SHOP_DB = container("postgres", "Database", "shop", "The web shop's own database.")
WAREHOUSE = container("snowflake", "Database", "shop", "The analytics warehouse.")
STAGING = container("snowflake", "Schema", "shop.staging", "Cleaned copies of sources.").labelled(WAREHOUSE)
MARTS = container("snowflake", "Schema", "shop.marts", "Tables for reporting.").labelled(WAREHOUSE)

CUSTOMERS = dataset(
    "postgres",
    "shop.public.customers",
    "Everyone who has an account with the shop.",
    Column("id", "bigint", "The customer's number."),
    Column("email", "text", "Where receipts are sent.", (PII,)),
    Column("full_name", "text", "As given at checkout.", (PII,)),
    Column("country", "text", "ISO 3166 code of the billing address."),
).labelled(SHOP_DB, STOREFRONT, SALES, PII)

ORDERS = dataset(
    "postgres",
    "shop.public.orders",
    "One row for each checkout, written by the web shop.",
    Column("id", "bigint", "The order's number, as printed on the receipt."),
    Column("customer_id", "bigint", "Who placed it."),
    Column("status", "text", "placed, shipped, delivered or cancelled."),
    Column("total_cents", "bigint", "The price with tax and shipping, in euro cents."),
    Column("placed_at", "timestamp", "When checkout finished, in UTC."),
).labelled(SHOP_DB, STOREFRONT, SALES)

REFUNDS = dataset(
    "kafka",
    "payments.refunds",
    "An event for each refund that the payment provider confirms.",
    Column("orderId", "bigint", "The order that was refunded."),
    Column("amountCents", "bigint", "The sum paid back, in euro cents."),
    Column("reason", "text", "damaged, late, unwanted or other."),
    kind="Topic",
).labelled(STOREFRONT, SALES)

STG_ORDERS = dataset(
    "snowflake",
    "shop.staging.stg_orders",
    "Orders that were not cancelled, in euros, with their refunds.",
    Column("order_id", "bigint", "The order's number.", sources=(ORDERS.column("id"),)),
    Column("customer_id", "bigint", "Who placed it.", sources=(ORDERS.column("customer_id"),)),
    Column("order_date", "date", "The day of checkout, in UTC.", sources=(ORDERS.column("placed_at"),)),
    Column("amount", "numeric", "The price in euros.", sources=(ORDERS.column("total_cents"),)),
    Column("refunded", "numeric", "All refunds so far, in euros.", sources=(REFUNDS.column("amountCents"),)),
).labelled(STAGING, DATA_PLATFORM, SALES)

STG_CUSTOMERS = dataset(
    "snowflake",
    "shop.staging.stg_customers",
    "Customers, without names and test accounts.",
    Column("customer_id", "bigint", "The customer's number.", sources=(CUSTOMERS.column("id"),)),
    Column("email", "text", "In lower case.", (PII,), (CUSTOMERS.column("email"),)),
    Column("country", "text", "ISO 3166 code.", sources=(CUSTOMERS.column("country"),)),
).labelled(STAGING, DATA_PLATFORM, SALES, PII)

_NET = (STG_ORDERS.column("amount"), STG_ORDERS.column("refunded"))

DAILY_REVENUE = dataset(
    "snowflake",
    "shop.marts.daily_revenue",
    "Orders and net revenue for each day and country. The source of the monthly close.",
    Column("day", "date", "The day of checkout.", sources=(STG_ORDERS.column("order_date"),)),
    Column("country", "text", "The customer's country.", sources=(STG_CUSTOMERS.column("country"),)),
    Column("order_count", "bigint", "How many orders.", sources=(STG_ORDERS.column("order_id"),)),
    Column("net_revenue", "numeric", "Paid less refunded, in euros.", (NET_REVENUE,), _NET),
).labelled(MARTS, FINANCE, SALES, CERTIFIED, NET_REVENUE)

CUSTOMER_VALUE = dataset(
    "snowflake",
    "shop.marts.customer_value",
    "What each customer has spent, and since when.",
    Column("customer_id", "bigint", "The customer's number.", sources=(STG_CUSTOMERS.column("customer_id"),)),
    Column("first_order", "date", "The day of the first order.", sources=(STG_ORDERS.column("order_date"),)),
    Column("lifetime_value", "numeric", "In euros.", (LIFETIME_VALUE,), _NET),
    kind="View",
).labelled(MARTS, FINANCE, SALES, LIFETIME_VALUE)

NIGHTLY = flow("shop_nightly", "Refreshes the warehouse at 02:00 UTC.").labelled(DATA_PLATFORM, SALES)
JOBS = [
    job(NIGHTLY, name, description, inputs, output).labelled(DATA_PLATFORM, SALES)
    for name, description, inputs, output in (
        ("load_orders", "Copies new orders and joins their refunds.", [ORDERS, REFUNDS], STG_ORDERS),
        ("load_customers", "Copies customers and drops test accounts.", [CUSTOMERS], STG_CUSTOMERS),
        ("build_revenue", "Sums the last 90 days again.", [STG_ORDERS, STG_CUSTOMERS], DAILY_REVENUE),
    )
]

REVENUE_CHART = chart(
    "revenue_by_day", "Revenue by day", "Net revenue over 90 days.", DAILY_REVENUE, "day", "net_revenue"
).labelled(FINANCE, SALES, NET_REVENUE)
COHORT_CHART = chart(
    "value_by_cohort",
    "Value by cohort",
    "Lifetime value by month of first order.",
    CUSTOMER_VALUE,
    "first_order",
    "lifetime_value",
).labelled(FINANCE, SALES)
OVERVIEW = dashboard(
    "sales_overview",
    "Sales overview",
    "How the shop is doing, for the weekly review.",
    REVENUE_CHART,
    COHORT_CHART,
).labelled(FINANCE, SALES, CERTIFIED)

EVERYTHING: list[Entity] = [
    *(STOREFRONT, DATA_PLATFORM, FINANCE, PII, CERTIFIED, NET_REVENUE, LIFETIME_VALUE, SALES),
    *(SHOP_DB, WAREHOUSE, STAGING, MARTS),
    *(CUSTOMERS, ORDERS, REFUNDS, STG_ORDERS, STG_CUSTOMERS, DAILY_REVENUE, CUSTOMER_VALUE),
    *(NIGHTLY, *JOBS, REVENUE_CHART, COHORT_CHART, OVERVIEW),
]
