# The small image for parties, or the full one, as your cluster can pull it. Required.
image: ""
replicas: 2

# A Secret that holds the party's bundle: ca.pem, cert.pem and key.pem. Required.
# The pods take a renewed certificate with no restart.
certsSecret: ""

database:
  # Where the party's models and keys are kept, as postgresql://USER@HOST/DATABASE. Without it, one replica uses a volume.
  url: ""
  # A Secret whose key `password` has that user's password.
  passwordSecret: ""
  # A Secret whose key `ca.crt` has the authority of the database's certificate.
  caSecret: ""

# Every aggregator's address, or one DNS name that has them all, such as [crowd-all:50051]. Required.
join: []

data:
  # The party's table: a file under /data, or a postgresql:// URL with --query in `flags`. Required.
  source: ""
  # Its column of ids. Required.
  id: ""
  # The volume to mount at /data, such as {persistentVolumeClaim: {claimName: bank, readOnly: true}}.
  # Every replica must be able to mount it.
  volume: {}

# More flags for `wocbots serve agent`, such as [--ignore=notes].
flags: []
# Environment variables, as NAME: VALUE, and as Kubernetes' own envFrom for those in a Secret.
env:
  LOKY_MAX_CPU_COUNT: "4" # the most worker processes for matching ids and for encrypted sums
envFrom: []

resources:
  requests: { cpu: 250m, memory: 512Mi }

# The volume that is claimed when there is no database.url.
volumeClaim:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 5Gi }

# These have their usual meanings.
imagePullSecrets: []
nodeSelector: {}
podAnnotations: {}
tolerations: []
