{{- define "pw.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end -}}

{{- define "pw.placement" -}}
{{- range $key, $value := pick . "nodeSelector" "tolerations" "affinity" "serviceAccountName" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "pw.pullSecrets" -}}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end -}}

{{- define "pw.redisPassword" -}}
secretKeyRef:
  name: {{ .Values.redis.existingSecret | default (printf "%s-redis" (include "pw.name" .)) | quote }}
  key: {{ quote .Values.redis.passwordKey }}
{{- end -}}

{{- define "pw.redisEnv" -}}
{{- $redis := .Values.redis }}
{{- if or $redis.bundled $redis.external.host }}
{{- $login := "" }}
{{- if or $redis.bundled $redis.existingSecret }}
{{- $login = printf "%s:$(REDIS_PASSWORD)@" (ternary "" (urlquery $redis.external.username) $redis.bundled) }}
- name: REDIS_PASSWORD
  valueFrom: {{- include "pw.redisPassword" . | nindent 4 }}
{{- end }}
- name: PIPELINE_WORKER_REDIS_URL
  {{- if $redis.bundled }}
  value: "redis://{{ $login }}{{ include "pw.name" . }}-redis:{{ $redis.port }}/0"
  {{- else }}
  value: "{{ ternary "rediss" "redis" $redis.external.tls }}://{{ $login }}{{ $redis.external.host }}:{{ $redis.port }}/{{ $redis.external.database }}"
  {{- end }}
{{- end }}
{{- end -}}

{{- define "pw.proxyEnv" -}}
{{- if or .url .existingSecret }}
{{- range $name := list "HTTPS_PROXY" "HTTP_PROXY" }}
- name: {{ $name }}
  {{- if $.existingSecret }}
  valueFrom:
    secretKeyRef: {name: {{ quote $.existingSecret }}, key: {{ quote $.urlKey }}}
  {{- else }}
  value: {{ quote $.url }}
  {{- end }}
{{- end }}
- name: NO_PROXY
  value: {{ join "," .noProxy | quote }}
{{- end }}
{{- end -}}

{{/* Empty if there is no private authority. */}}
{{- define "pw.authoritiesVolume" -}}
{{- $ca := .Values.privateCA }}
{{- if $ca.existingSecret -}}
secret:
  secretName: {{ quote $ca.existingSecret }}
  items: [{key: {{ quote $ca.key }}, path: ca.crt}]
{{- else if or $ca.pem $ca.existingConfigMap -}}
configMap:
  name: {{ $ca.existingConfigMap | default (printf "%s-settings" (include "pw.name" .)) | quote }}
  items: [{key: {{ quote $ca.key }}, path: ca.crt}]
{{- end }}
{{- end -}}

{{- define "pw.cacheVolume" -}}
{{- if eq .type "existingClaim" -}}
persistentVolumeClaim: {claimName: {{ required "Set worker.cache.existingClaim." .existingClaim | quote }}}
{{- else if eq .type "ephemeral" -}}
ephemeral:
  volumeClaimTemplate:
    spec: {{- include "pw.claim" . | nindent 6 }}
{{- else -}}
emptyDir: {sizeLimit: {{ quote .size }}}
{{- end }}
{{- end -}}

{{- define "pw.claim" -}}
accessModes: [ReadWriteOnce]
resources:
  requests: {storage: {{ quote .size }}}
{{- with .storageClass }}
storageClassName: {{ quote . }}
{{- end }}
{{- end -}}
