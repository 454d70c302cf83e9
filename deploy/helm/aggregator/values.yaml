# The full image, as your cluster can pull it. Required.
image: ""
replicas: 2

# A Secret that holds the aggregator's bundle: ca.pem, cert.pem and key.pem. Required.
# The pods take a renewed certificate with no restart.
certsSecret: ""

database:
  # Where the crowd and its records are kept, as postgresql://USER@HOST/DATABASE. Without it, one replica uses a volume.
  url: ""
  # A Secret whose key `password` has that user's password.
  passwordSecret: ""
  # A Secret whose key `ca.crt` has the authority of the database's certificate.
  caSecret: ""

# Set one of these for the HTTP API.
https:
  # A Secret of type kubernetes.io/tls. After it is renewed, run `kubectl rollout restart`.
  secret: ""
  # Serve plain HTTP, because an ingress or a mesh does the HTTPS.
  behindProxy: false

# The Service for applications and operators.
service:
  type: ClusterIP
  annotations: {}
# One Service for each aggregator. Make them LoadBalancer or NodePort for parties outside the cluster.
partyServices:
  type: ClusterIP
  annotations: {}

# More flags for `wocbots serve aggregator`, such as [--quorum=2, --require=bank].
flags: []
# Environment variables, as NAME: VALUE, and as Kubernetes' own envFrom for those in a Secret.
env:
  LOKY_MAX_CPU_COUNT: "4" # the most worker processes for matching ids and for encrypted sums
envFrom: []

resources:
  requests: { cpu: 500m, memory: 1Gi }

# The volume that is claimed when there is no database.url.
volumeClaim:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 20Gi }

# These have their usual meanings.
imagePullSecrets: []
nodeSelector: {}
podAnnotations: {}
tolerations: []
