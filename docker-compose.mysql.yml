# MySQL in PostgreSQL's place. See docs/deployment.md.
#   COMPOSE_FILE=docker-compose.yml:docker-compose.mysql.yml docker compose up --build --wait

# A project of its own, with its own volumes: only one database may use a Kafka's topics.
name: metadata-streams-mysql

x-on-mysql: &on-mysql
  environment:
    STREAMS_DATABASE_URL: mysql://streams:${MYSQL_PASSWORD:-streams}@mysql:3306/streams

services:
  postgres: !reset null

  mysql:
    image: mysql:8.4
    restart: unless-stopped
    command:
      - mysqld
      - --max_connections=400
      - --max_allowed_packet=1G
      - --innodb_buffer_pool_size=1G
      - --innodb_redo_log_capacity=1G
      - --skip_log_bin
    ports: ["127.0.0.1:${MYSQL_PORT:-3306}:3306"]
    volumes: ["mysql:/var/lib/mysql"]
    environment:
      MYSQL_DATABASE: streams
      MYSQL_USER: streams
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:-streams}
      MYSQL_ROOT_PASSWORD: ${MYSQL_PASSWORD:-streams}
      MYSQL_ROOT_HOST: localhost
    healthcheck:
      interval: 5s
      timeout: 10s
      retries: 6
      start_period: 120s
      # Over TCP, because the server that runs during the first set-up listens on its socket only.
      # A refused login counts as an answer.
      test: [CMD, mysqladmin, --host=127.0.0.1, ping]

  migrate:
    <<: *on-mysql
    depends_on:
      postgres: !reset null
      mysql: {condition: service_healthy}

  api: *on-mysql
  writer: *on-mysql
  openlineage: *on-mysql
  followers: *on-mysql
  neo4j: *on-mysql
  search: *on-mysql
  graph: *on-mysql
  events: *on-mysql
  relay: *on-mysql

volumes:
  postgres: !reset null
  mysql:
