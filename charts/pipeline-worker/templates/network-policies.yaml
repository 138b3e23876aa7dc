{{- if .Values.networkPolicy.enabled }}
{{- range $half := list "web" "worker" }}
{{- $own := index $.Values $half }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "pw.metadata" (list $ $half) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "pw.selector" (list $ $half) | nindent 6 }}
  policyTypes: [Ingress{{ if $own.egress }}, Egress{{ end }}]
  {{- if eq $half "web" }}
  ingress:
    - ports: [{port: {{ $own.port }}}]
      {{- with $.Values.networkPolicy.webFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  {{- end }}
  {{- with $own.egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if $.Values.redis.bundled }}
    - ports: [{port: {{ $.Values.redis.port }}}]
      to:
        - podSelector:
            matchLabels: {{- include "pw.selector" (list $ "redis") | nindent 14 }}
    {{- end }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if .Values.redis.bundled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "pw.metadata" (list . "redis") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "pw.selector" (list . "redis") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: {{ .Values.redis.port }}}]
      from:
        {{- range $half := list "web" "worker" }}
        - podSelector:
            matchLabels: {{- include "pw.selector" (list $ $half) | nindent 14 }}
        {{- end }}
{{- end }}
{{- end }}
