shop:
  target: local
  outputs:
    local:
      type: duckdb
      path: warehouse.duckdb
