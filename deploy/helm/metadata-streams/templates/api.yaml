{{- define "streams.apiContainer" -}}
args: [serve]
ports:
  - {name: http, containerPort: 8080}
  - {name: metrics, containerPort: 8081}
# The port opens once the database and Kafka have answered. A restart would not end that wait, so this
# probe only holds the other two back.
startupProbe: {httpGet: {path: /health, port: http}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 1000000}
livenessProbe: {httpGet: {path: /health, port: http}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
readinessProbe: {httpGet: {path: /ready, port: http}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}
# SIGTERM closes the port, so requests must have stopped arriving by then.
lifecycle: {preStop: {sleep: {seconds: 5}}}
{{- end -}}

{{- $api := .Values.api -}}
{{- $oidc := .Values.oidc -}}
{{- if and (not $api.tokens) (or .Values.ingress.host (ne .Values.service.type "ClusterIP")) -}}
  {{- fail "api.tokens is false, so whoever reaches the API could change or delete anything: it cannot have an ingress, or a Service other than ClusterIP" -}}
{{- end -}}
{{- if and (not $api.tokens) $oidc.issuer -}}
  {{- fail "oidc.issuer needs api.tokens=true" -}}
{{- end -}}
{{- if and $oidc.issuer (not (or $oidc.groupPrivileges $oidc.userPrivileges)) -}}
  {{- fail "nobody could sign in: give a group its privileges in oidc.groupPrivileges, such as {data-platform: [admin]}" -}}
{{- end -}}
{{- if and $oidc.clientId (not (include "streams.publicUrl" .)) -}}
  {{- fail "oidc.clientId needs the page's address: set ingress.host or api.publicUrl" -}}
{{- end -}}

{{- include "streams.deployment" (dict
  "root" . "component" "api" "own" $api "replicas" (int $api.replicas)
  "container" (include "streams.apiContainer" . | fromYaml)
  "spec" (dict "terminationGracePeriodSeconds" 30)
) }}
---
apiVersion: v1
kind: Service
metadata: {{- include "streams.metadata" (dict "root" . "component" "api" "annotations" .Values.service.annotations) | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "streams.selector" (dict "root" . "component" "api") | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
