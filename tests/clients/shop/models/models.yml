models:
  - name: orders
    description: One row for each order.
    config:
      materialized: table
      tags: [finance]
    columns:
      - name: id
        data_tests: [unique]
      - name: buyer
        data_tests: [not_null]
