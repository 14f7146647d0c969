apiVersion: v2
name: metadata-streams
description: A back end for DataHub's metadata, on your own Kafka, PostgreSQL or MySQL, and search engine
type: application
version: 0.1.0
appVersion: 0.1.0
# For the sleep action of a preStop hook.
kubeVersion: ">=1.30.0-0"
