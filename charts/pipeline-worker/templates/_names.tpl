{{/* Short enough for a StatefulSet's pods and their revision label. */}}
{{- define "pw.name" -}}
{{- $own := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- .Values.fullnameOverride | default $own | trunc 45 | trimSuffix "-" -}}
{{- end -}}

{{/* These three take (list $ "web"), or "worker" or "redis". */}}
{{- define "pw.selector" -}}
app.kubernetes.io/name: {{ (first .).Chart.Name }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "pw.labels" -}}
{{ include "pw.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end -}}

{{- define "pw.metadata" -}}
name: {{ include "pw.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "pw.labels" . | nindent 2 }}
{{- end -}}

{{- define "pw.publicUrl" -}}
{{- .Values.publicUrl | default (ternary (printf "https://%s" .Values.ingress.host) "" .Values.ingress.enabled) | trimSuffix "/" -}}
{{- end -}}
