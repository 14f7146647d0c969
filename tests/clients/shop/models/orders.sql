select id, buyer, amount from {{ ref('raw_orders') }}
