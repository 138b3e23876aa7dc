{{- /* What the values schema cannot say, or could not say clearly. */ -}}
{{- $credential := `(?i)"(private_key|token|signing_token|metrics_token|\w*api_key|\w+_secret|password|redis_url)":` }}
{{- with regexFind $credential (toJson .Values.settings) }}
{{- fail (printf "settings holds %s, and goes into a ConfigMap that the receiver reads. Move it to a variable in a Secret." (trimSuffix ":" .)) }}
{{- end }}
{{- if and .Values.web.existingSecret (eq .Values.web.existingSecret .Values.worker.existingSecret) }}
{{- fail "web.existingSecret is the workers' Secret, which would give the receiver the App key and the tokens. Make one for each." }}
{{- end }}
{{- if and .Values.ingress.enabled (not .Values.ingress.host) }}
{{- fail "Set ingress.host to the name by which the forges reach the receiver." }}
{{- end }}
{{- if and .Values.redis.bundled .Values.redis.external.host }}
{{- fail "redis.external.host is set, so set redis.bundled to false." }}
{{- end }}
{{- if and .Values.redis.external.username (not .Values.redis.existingSecret) }}
{{- fail "redis.external.username needs a password. Set redis.existingSecret." }}
{{- end }}
{{- if contains "@" .Values.proxy.url }}
{{- fail "proxy.url holds a login. Put the URL in a Secret, and name that in proxy.existingSecret." }}
{{- end }}
{{- if gt (omit .Values.privateCA "key" | values | compact | len) 1 }}
{{- fail "Give only one of privateCA.pem, privateCA.existingConfigMap and privateCA.existingSecret." }}
{{- end }}
{{- if and .Values.worker.cache.existingClaim (ne .Values.worker.cache.type "existingClaim") }}
{{- fail "worker.cache.existingClaim is set, so set worker.cache.type to existingClaim." }}
{{- end }}
{{- range $half := list "web" "worker" }}
{{- $scaling := (index $.Values $half).autoscaling }}
{{- if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) }}
{{- fail (printf "%s.autoscaling.minReplicas is above maxReplicas." $half) }}
{{- end }}
{{- end }}
