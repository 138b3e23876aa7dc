apiVersion: v1
kind: Service
metadata:
  {{- include "pw.metadata" (list . "web") | nindent 2 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "pw.selector" (list . "web") | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
