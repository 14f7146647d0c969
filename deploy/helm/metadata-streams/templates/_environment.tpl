{{/* Names all required values that are missing. The schema could only say that a text is too short. */}}
{{- define "streams.required" -}}
{{- $missing := list -}}
{{- range $path := list "image.repository" "image.tag" "database.url" "kafka.bootstrap" "search.url" -}}
  {{- $keys := splitList "." $path -}}
  {{- if not (index $ (first $keys) (last $keys)) }}{{ $missing = append $missing $path }}{{ end -}}
{{- end -}}
{{- with $missing }}{{ fail (printf "these values are required: %s" (join ", " .)) }}{{ end -}}
{{- end -}}

{{/*
The variables of one of our pods by name, as JSON. Takes root, component and own, the component's values.
They are written into each pod, so a change rolls the pods, and the hook needs no other object.
*/}}
{{- define "streams.settings" -}}
{{- $values := .root.Values -}}
{{- include "streams.required" $values -}}
{{- $env := dict "STREAMS_HEALTH_HOST" "0.0.0.0" -}}
{{- $groups := pick $values "database" "kafka" "search" "registry" "neo4j" -}}
{{- $fixed := dict "STREAMS_HEALTH_PORT" 8081 "STREAMS_PARTITIONS" $values.partitions -}}
{{- $_ := set $fixed "STREAMS_UNUSED_ROLES" (include "streams.unusedRoles" .root) -}}
{{- $_ := set $fixed "STREAMS_NEO4J_URL" $values.neo4j.url -}}
{{- $_ := set $fixed "STREAMS_API_TOKENS" $values.api.tokens -}}
{{- $_ := set $fixed "STREAMS_API_PORT" 8080 -}}
{{- $_ := set $fixed "STREAMS_API_METRICS_PORT" (ternary 8081 "" (eq .component "api")) -}}
{{- if eq .component "api" -}}
  {{- $_ := set $groups "oidc" $values.oidc -}}
  {{- $_ := set $env "STREAMS_API_HOST" "0.0.0.0" -}}
  {{- if $values.oidc.issuer }}{{ $_ := set $env "STREAMS_API_PUBLIC_URL" (include "streams.publicUrl" .root) }}{{ end -}}
  {{- if not $values.api.tokens -}}
    {{- $host := printf "%s-api.%s" (include "streams.name" .root) .root.Release.Namespace -}}
    {{- $_ := set $env "STREAMS_API_ALLOW_OPEN" true -}}
    {{- $_ := set $env "STREAMS_API_ALLOWED_HOSTS" (printf "%s,%s.svc,%s.svc.cluster.local" $host $host $host) -}}
  {{- end -}}
{{- end -}}

{{- range $group, $settings := $groups -}}
  {{- range $key, $value := $settings -}}
    {{- if $value -}}
      {{- $name := printf "STREAMS_%s_%s" $group (snakecase $key) | upper -}}
      {{- $_ := set $env $name (ternary (toJson $value) $value (hasSuffix "Privileges" $key)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- range list $values.env .own.env -}}
  {{- range $name, $value := . -}}
    {{- if hasKey $fixed $name -}}
      {{- fail (printf "env cannot hold %s, which the chart sets from partitions, workers, api.tokens, neo4j.url or its own ports" $name) -}}
    {{- end -}}
    {{- $_ := set $env $name $value -}}
  {{- end -}}
{{- end -}}
{{- range $name, $value := $fixed }}{{ $_ := set $env $name $value }}{{ end -}}
{{- toJson $env -}}
{{- end -}}

{{/* Turns variables by name into a container's `env`, and the `files` to mount for it, as JSON. */}}
{{- define "streams.environment" -}}
{{- $env := list -}}
{{- $files := list -}}
{{- range $name, $value := . -}}
  {{- if kindIs "map" $value -}}
    {{- if or (not $value.key) (eq (empty $value.secret) (empty $value.configMap)) -}}
      {{- fail (printf "the reference for %s needs a key, and either a secret or a configMap" $name) -}}
    {{- end -}}
    {{- $source := dict "name" ($value.secret | default $value.configMap) -}}
    {{- $kind := ternary "configMap" "secret" (empty $value.secret) -}}
    {{- if dig "asFile" (hasSuffix "_FILE" $name) $value -}}
      {{- $_ := set $source "items" (list (dict "key" $value.key "path" $name)) -}}
      {{- $files = append $files (dict $kind $source) -}}
      {{- $env = append $env (dict "name" $name "value" (printf "/etc/streams/%s" $name)) -}}
    {{- else -}}
      {{- $from := dict (printf "%sKeyRef" $kind) (set $source "key" $value.key) -}}
      {{- $env = append $env (dict "name" $name "valueFrom" $from) -}}
    {{- end -}}
  {{- else if not (has $value (list "" nil)) -}}
    {{- /* toString would give a large number an exponent. */ -}}
    {{- $text := ternary $value (toJson $value) (kindIs "string" $value) -}}
    {{- if or (regexMatch "(PASSWORD|SECRET|_KEY|_TOKEN|DATABASE_URL)$" $name) (regexMatch "://[^/@]*:[^/@]*@" $text) -}}
      {{- fail (printf "%s holds a secret, which Helm would store and show: put it in a Secret, and give {secret: NAME, key: KEY}" $name) -}}
    {{- end -}}
    {{- /* The kubelet expands $(NAME), and turns $$ into $. */ -}}
    {{- $env = append $env (dict "name" $name "value" (replace "$" "$$" $text)) -}}
  {{- end -}}
{{- end -}}
{{- toJson (dict "env" $env "files" $files) -}}
{{- end -}}
