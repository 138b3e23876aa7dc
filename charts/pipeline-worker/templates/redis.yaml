{{- if .Values.redis.bundled }}
{{- $redis := .Values.redis }}
{{- $it := list . "redis" }}
{{- $name := printf "%s-redis" (include "pw.name" .) }}
{{- if not $redis.existingSecret }}
{{- $saved := lookup "v1" "Secret" .Release.Namespace $name | dig "data" $redis.passwordKey "" }}
apiVersion: v1
kind: Secret
metadata: {{- include "pw.metadata" $it | nindent 2 }}
data:
  {{ quote $redis.passwordKey }}: {{ $saved | default (randAlphaNum 40 | b64enc) | quote }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "pw.metadata" $it | nindent 2 }}
spec:
  selector: {{- include "pw.selector" $it | nindent 4 }}
  ports:
    - {name: redis, port: {{ $redis.port }}, targetPort: redis}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "pw.metadata" $it | nindent 2 }}
spec:
  serviceName: {{ $name }}
  replicas: 1
  selector:
    matchLabels: {{- include "pw.selector" $it | nindent 6 }}
  template:
    metadata:
      # No version among them, or every upgrade of the bot would restart Redis.
      labels: {{- include "pw.selector" $it | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- include "pw.pullSecrets" . | trim | nindent 6 }}
      {{- include "pw.placement" $redis | trim | nindent 6 }}
      containers:
        - name: redis
          image: {{ quote $redis.image }}
          command: [redis-server]
          args: [
            --port, "{{ $redis.port }}", --requirepass, $(REDISCLI_AUTH), --dir, /data,
            --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction,
          ]
          env:
            - name: REDISCLI_AUTH
              valueFrom: {{- include "pw.redisPassword" . | nindent 16 }}
          ports:
            - {name: redis, containerPort: {{ $redis.port }}}
          # It accepts connections while it loads its file, however long that takes.
          livenessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 15
            failureThreshold: 4
          readinessProbe:
            exec:
              command: [sh, -c, "redis-cli -p {{ $redis.port }} ping | grep -q PONG"]
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml $redis.resources | nindent 12 }}
          securityContext: {{- include "pw.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {{- include "pw.claim" $redis | nindent 8 }}
{{- end }}
