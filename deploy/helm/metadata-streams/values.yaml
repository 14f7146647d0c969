# docs/deployment.md is the guide to this chart.
#
# A value marked "secret" is a reference to a Secret of yours: {secret: NAME, key: KEY}.
# One marked "file" is the same, or {configMap: NAME, key: KEY}, and is mounted.
# In the groups from kafka to oidc, each value is the setting of that name: kafka.saslMechanism is
# STREAMS_KAFKA_SASL_MECHANISM. An empty one is left unset, and `env` takes any other.

image:
  repository: ""  # Required. No image is published: build and push your own.
  tag: ""  # Required. It may end in @sha256:...
  pullPolicy: IfNotPresent
  pullSecrets: []  # Names of Secrets.

# What the objects' names begin with. By default, the release's name.
fullnameOverride: ""

database:
  # For PostgreSQL, a libpq connection string, whose `sslmode` decides what is checked. For MySQL,
  # mysql://USER:PASSWORD@HOST:PORT/DATABASE; with a caFile, the certificate and the host name are checked.
  url: {}  # Required; secret.
  caFile: {}  # file
  certFile: {}  # file
  keyFile: {}  # file

# The number in each topic, and so the most replicas of a worker. Topics that exist are left as they are.
partitions: 12

kafka:
  bootstrap: ""  # Required.
  securityProtocol: ""
  saslMechanism: ""
  username: ""
  password: {}  # secret
  caFile: {}  # file
  certFile: {}  # file
  keyFile: {}  # file
  oauthTokenUrl: ""
  oauthClientId: ""
  oauthClientSecret: {}  # secret
  oauthScope: ""
  oauthExtensions: ""
  oauthCaFile: {}  # file
  awsRegion: ""

search:
  url: ""  # Required.
  username: ""
  password: {}  # secret
  apiKey: {}  # secret
  caFile: {}  # file
  certFile: {}  # file
  keyFile: {}  # file
  awsRegion: ""

# An outside schema registry. Without one, the API serves its own.
registry:
  url: ""
  username: ""
  password: {}  # secret
  caFile: {}  # file

# With a url, the neo4j worker runs too.
neo4j:
  url: ""
  database: ""
  username: ""
  password: {}  # secret
  caFile: {}  # file

# Sign-in. Only the API's pods get these.
oidc:
  issuer: ""
  clientId: ""
  clientSecret: {}  # secret
  caFile: {}  # file
  audience: ""
  scopes: ""
  userClaim: ""
  groupsClaim: ""
  groupPrivileges: {}  # Such as {data-platform: [admin], staff: [read]}.
  userPrivileges: {}

# Variables for every pod but the recipes', such as STREAMS_LOG_LEVEL: DEBUG. A value is text or a secret.
# A reference is mounted as a file if the name ends in _FILE, or if it has `asFile: true`.
env: {}

# For every pod. `api`, each worker, `migrate`, `verify` and each recipe take the same keys, and `env`.
# Theirs are merged over these.
pods:
  # The request covers a worker under load, and the limit aspects of the largest size. A process uses at
  # most about one core, so it needs no limit for that.
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  # One without a labelSelector gets that of its own pods.
  topologySpreadConstraints:
    - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
    - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
  # The size of /tmp, the only folder that can be written.
  scratchSize: 1Gi
  volumes: []
  volumeMounts: []
  # An account of yours, in place of the chart's. Recipes never get the chart's, nor so its IAM role.
  serviceAccountName: ""
  # No process calls Kubernetes' API.
  automountServiceAccountToken: false

# The chart makes two accounts: NAME, and NAME-migrate for the hook, which runs before the first exists.
serviceAccount:
  annotations: {}  # Such as eks.amazonaws.com/role-arn.

api:
  replicas: 2
  # Without tokens, whoever reaches the Service can change and delete anything.
  tokens: true
  # What people type to reach the page. By default, https:// and the ingress's host.
  publicUrl: ""

service:
  type: ClusterIP
  port: 8080
  annotations: {}

ingress:
  host: ""  # With one, an Ingress is made.
  className: ""
  tlsSecret: ""  # Leave it empty where the load balancer holds the certificate.
  annotations: {}  # Let requests of 32 MiB and 120 s through.

# Each takes `enabled`, and `replicas` (1 by default) or `autoscaling`:
#   autoscaling: {enabled: true, minReplicas: 1, maxReplicas: <partitions>, lagPerReplica: 20000, behavior: {}}
workers:
  writer: {}
  openlineage: {}
  # With `enabled: false`, search, graph and events run in its place.
  followers: {}
  search: {}
  graph: {}
  events: {}
  relay: {}  # Off unless enabled. It has no lag to scale on.
  neo4j: {}

# Where KEDA reads the lag. That Prometheus must scrape the API's pods.
autoscaling:
  prometheusUrl: ""
  metadata: {}  # More for KEDA's Prometheus trigger, such as authModes.
  authenticationRef: {}  # Such as {name: prometheus}.

# The hook that runs `streams migrate --no-wait` before an install or an upgrade.
migrate: {}

# Runs `streams verify`, whose result the drift alerts read.
verify:
  enabled: true
  schedule: "17 3 * * *"
  timeZone: Etc/UTC

monitoring:
  annotations: false  # prometheus.io/scrape and its port, on each pod.
  podMonitor: false  # For the Prometheus Operator.
  alerts: false  # A PrometheusRule.
  labels: {}  # For those two, as your Prometheus selects them.
  dashboard: false  # A ConfigMap with the label grafana_dashboard.

# Cron jobs that run `datahub ingest`, by name.
recipes: {}
#  warehouse:
#    schedule: "0 2 * * *"
#    timeZone: Etc/UTC
#    suspend: false
#    deadlineSeconds: 21600  # A run that hangs would keep all later ones from starting.
#    image: ""  # Any with the `datahub` command. By default, the chart's.
#    token: {secret: recipes, key: token}
#    env:
#      PASSWORD: {secret: recipes, key: warehouse-password}
#    recipe:  # Without a sink, it writes to this release's API.
#      pipeline_name: warehouse
#      source:
#        type: postgres
#        config: {host_port: "warehouse:5432", username: reader, password: "${PASSWORD}"}
