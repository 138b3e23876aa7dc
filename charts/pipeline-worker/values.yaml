# docs/deploy.md walks through these. No value holds a credential: those come from Secrets that you make.

# No image is published. Build the Dockerfile, push it to your registry and name it here.
image:
  repository: pipeline-worker
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []  # names

fullnameOverride: ""

# Where the forges reach the receiver. If empty, the ingress's host, or else what the Secrets say.
publicUrl: ""

# The operator's config.yml, for both halves. Variables in the Secrets overrule it.
settings: {}
#  repositories: {include: ["acme/*"]}
#  limits: {overall: 100}

# The one switch for the sandbox. Off, the pods meet the "restricted" Pod Security level, and on most clusters
# the bot then runs none of your code. On, workers get a user namespace, an unmasked /proc and these profiles,
# and refuse to start if bubblewrap still cannot run.
bubblewrap:
  enabled: false
  seccompProfile: {type: Unconfined}  # better: Localhost, allowing namespaces, mount and pivot_root
  appArmorProfile: {type: Unconfined}  # better: Localhost

web:
  # Its keys become variables: webhook and sign-in secrets, and nothing that can write to a forge.
  existingSecret: pipeline-worker-web
  replicas: 2
  port: 8000
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 6
    cpuPercent: 70
    metrics: []  # in place of the CPU target
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  # With network policies on, a list here limits outgoing traffic to these rules, DNS and the bundled Redis.
  egress: []
  serviceAccountName: ""
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

worker:
  # Its keys become variables: the App key, forge tokens and model keys.
  existingSecret: pipeline-worker-worker
  # Overrides of `image`, for one that has your toolchains.
  image: {}
  replicas: 1
  port: 8001  # probes only
  # How long a stopping worker lets a step, such as an agent's turn, go on before it hands the run over.
  finishSeconds: 110
  # Git caches, installed dependencies and checkouts. Losing them costs only time.
  cache:
    type: emptyDir  # or ephemeral (a claim for each pod), or existingClaim
    size: 50Gi
    storageClass: ""
    existingClaim: ""
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 8Gi}
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 8
    cpuPercent: 70
    metrics: []
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  egress: []
  serviceAccountName: ""
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# The image's user.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

service:
  type: ClusterIP
  port: 80
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""  # if empty, the controller's own certificate
  annotations: {}

networkPolicy:
  enabled: true
  webFrom: []  # peers that may reach the receiver; if empty, anyone

redis:
  # One persistent server. When false, give `external`, or PIPELINE_WORKER_REDIS_URL in both Secrets.
  bundled: true
  # Holds the password, of either kind of server, as it would stand in a URL. If empty, the bundled server gets
  # a random one that `helm upgrade` keeps. Tools that only render the chart, such as Argo CD, need your own.
  existingSecret: ""
  passwordKey: password
  port: 6379
  external:
    host: ""
    tls: true
    username: ""
    database: 0
  image: redis:8.2-alpine
  size: 8Gi
  storageClass: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# A PEM bundle of private authorities, trusted besides the system's. Give one of the three.
privateCA:
  pem: ""
  existingConfigMap: ""
  existingSecret: ""
  key: ca.crt

proxy:
  url: ""
  existingSecret: ""  # for a URL with a login
  urlKey: url
  noProxy: [localhost, 127.0.0.1, .svc, .cluster.local]
