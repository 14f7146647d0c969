select buyer, sum(amount) as revenue from {{ ref('orders') }} group by buyer
