{{- range $half := list "web" "worker" }}
{{- $own := index $.Values $half }}
{{- $it := list $ $half }}
{{- if $own.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "pw.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: {{ $own.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{- include "pw.selector" $it | nindent 6 }}
{{- end }}
{{- if $own.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "pw.metadata" $it | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "pw.name" $ }}-{{ $half }}}
  minReplicas: {{ $own.autoscaling.minReplicas }}
  maxReplicas: {{ $own.autoscaling.maxReplicas }}
  {{- if eq $half "worker" }}
  # A worker that waits for its model looks idle, and stopping it can repeat the turn in hand.
  behavior:
    scaleDown: {stabilizationWindowSeconds: 1800}
  {{- end }}
  metrics:
    {{- with $own.autoscaling.metrics }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $own.autoscaling.cpuPercent }}}
    {{- end }}
{{- end }}
{{- end }}
