{{- range $half := list "web" "worker" }}
{{- $own := index $.Values $half }}
{{- $it := list $ $half }}
{{- $isWorker := eq $half "worker" }}
{{- $sandboxed := and $isWorker $.Values.bubblewrap.enabled }}
{{- $image := mergeOverwrite (deepCopy $.Values.image) ($own.image | default dict) }}
{{- $authorities := include "pw.authoritiesVolume" $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "pw.metadata" $it | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "pw.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "pw.labels" $it | fromYaml) $own.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/settings: {{ list $.Values.settings $.Values.privateCA | toJson | sha256sum | quote }}
        {{- with $own.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      {{- if $isWorker }}
      # So that the pod's own first process reaps what a killed git leaves behind.
      shareProcessNamespace: true
      terminationGracePeriodSeconds: {{ add $own.finishSeconds 10 }}
      {{- end }}
      {{- if $sandboxed }}
      hostUsers: false
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "pw.selector" $it | nindent 14 }}
      {{- include "pw.pullSecrets" $ | trim | nindent 6 }}
      {{- include "pw.placement" $own | trim | nindent 6 }}
      containers:
        - name: {{ $half }}
          image: "{{ $image.repository }}:{{ $image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $image.pullPolicy }}
          command: [pipeline-worker]
          args: [{{ $half }}, --host, 0.0.0.0, {{ ternary "--probe-port" "--port" $isWorker }}, "{{ $own.port }}"]
          ports:
            - {name: http, containerPort: {{ $own.port }}}
          {{- with $own.existingSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          env:
            - {name: HOME, value: /var/lib/pipeline-worker}
            - {name: PIPELINE_WORKER_DATA_DIR, value: /var/lib/pipeline-worker/data}
            - {name: XDG_CONFIG_HOME, value: /config}
            {{- with include "pw.publicUrl" $ }}
            - {name: PIPELINE_WORKER_PUBLIC_URL, value: {{ quote . }}}
            {{- end }}
            {{- if $isWorker }}
            - {name: PIPELINE_WORKER_WORKER__FINISH_SECONDS, value: "{{ $own.finishSeconds }}"}
            {{- end }}
            {{- if $sandboxed }}
            - {name: PIPELINE_WORKER_SANDBOX__MODE, value: bubblewrap}
            {{- end }}
            {{- if $authorities }}
            - {name: SSL_CERT_FILE, value: /config/authorities/ca.crt}
            {{- end }}
            {{- include "pw.redisEnv" $ | trim | nindent 12 }}
            {{- include "pw.proxyEnv" $.Values.proxy | trim | nindent 12 }}
            {{- with $own.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          # A restart would not bring Redis back, so only readiness depends on it.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 8
          {{- if not $isWorker }}
          # Forges do not retry a webhook, so keep answering until the Service has dropped this pod.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          {{- end }}
          resources: {{- toYaml $own.resources | nindent 12 }}
          securityContext:
            {{- include "pw.containerSecurity" $ | nindent 12 }}
            {{- if $sandboxed }}
            procMount: Unmasked
            {{- omit $.Values.bubblewrap "enabled" | toYaml | nindent 12 }}
            {{- end }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/pipeline-worker}
            - {name: tmp, mountPath: /tmp}
            - {name: settings, mountPath: /config/pipeline-worker, readOnly: true}
            {{- if $authorities }}
            - {name: authorities, mountPath: /config/authorities, readOnly: true}
            {{- end }}
            {{- with $own.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: data
          {{- if $isWorker }}
          {{- include "pw.cacheVolume" $own.cache | nindent 10 }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: tmp
          emptyDir: {}
        - name: settings
          configMap:
            name: {{ include "pw.name" $ }}-settings
            items: [{key: config.yml, path: config.yml}]
        {{- with $authorities }}
        - name: authorities
          {{- . | nindent 10 }}
        {{- end }}
        {{- with $own.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
