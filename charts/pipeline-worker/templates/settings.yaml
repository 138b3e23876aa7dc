apiVersion: v1
kind: ConfigMap
metadata: {{- include "pw.metadata" (list . "settings") | nindent 2 }}
data:
  config.yml: {{ toYaml .Values.settings | quote }}
  {{- with .Values.privateCA.pem }}
  {{ quote $.Values.privateCA.key }}: {{ quote . }}
  {{- end }}
