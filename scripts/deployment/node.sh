#!/usr/bin/env bash
# Starts a one-node Kubernetes cluster. Needs common.sh and $work, and must be the first process of new network,
# mount and process namespaces: nothing outside is reachable from them, and all of it ends with that process.

: "${work:?}" "${cache:?}"
node_address=10.77.0.1
pod_network=10.77.0.0/16
dns_address=$node_address
export KUBECONFIG=$work/kubeconfig CONTAINERD_ADDRESS=/run/containerd/containerd.sock

# spawn PROGRAM ARGUMENT...
spawn() { "$@" >"$work/logs/${1##*/}.log" 2>&1 & }

# The kubelet writes to settings of the whole machine unless they read as it wants.
shield_kernel_settings() {
  local setting
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    echo "${setting#*=}" >"/run/${setting//\//.}"
    mount --bind "/run/${setting//\//.}" "/proc/sys/${setting%=*}"
  done
}

isolate() {
  local folder
  mount --make-rshared /
  for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$folder"; done
  echo "nameserver $dns_address" >/run/resolv.conf
  mount --bind /run/resolv.conf /etc/resolv.conf
  shield_kernel_settings
  ip link set lo up
  ip link add pods address 02:00:0a:4d:00:01 type bridge
  ip address add "$node_address/16" dev pods
  ip link set pods up
  ip route add default dev pods
  sysctl --quiet net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
  unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY DOCKER_HOST
}

# certificate NAME USAGE: NAME.pem and NAME-key.pem, valid for the node and for the API server's Service.
certificate() {
  openssl req -x509 -CA ca.pem -CAkey ca-key.pem -newkey rsa:2048 -nodes -days 2 -subj "/CN=$1" \
    -addext basicConstraints=CA:FALSE -addext "extendedKeyUsage=$2" \
    -addext "subjectAltName=IP:$node_address,IP:10.78.0.1" -keyout "$1-key.pem" -out "$1.pem" 2>/dev/null
}

make_credentials() (
  local token
  token=$(openssl rand -hex 20)
  cd "$work" || exit
  openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=check -keyout ca-key.pem -out ca.pem 2>/dev/null
  certificate server serverAuth
  certificate client clientAuth
  echo "$token,admin,admin,system:masters" >tokens.csv
  kubectl config set-cluster check --server "https://$node_address:6443" --certificate-authority "$work/ca.pem"
  kubectl config set-credentials admin --token "$token"
  kubectl config set-context check --cluster check --user admin --namespace triyoke
  kubectl config use-context check
)

start_control_plane() {
  cat >"$work/admission.yaml" <<END
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: PodSecurity
    configuration:
      apiVersion: pod-security.admission.config.k8s.io/v1
      kind: PodSecurityConfiguration
      defaults: {enforce: restricted, enforce-version: latest}
END
  spawn etcd --data-dir /var/lib/etcd --log-level warn
  spawn kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$node_address" \
    --tls-cert-file "$work/server.pem" --tls-private-key-file "$work/server-key.pem" \
    --token-auth-file "$work/tokens.csv" --authorization-mode RBAC --service-cluster-ip-range 10.78.0.0/24 \
    --service-account-issuer https://kubernetes.default.svc --service-account-key-file "$work/server-key.pem" \
    --service-account-signing-key-file "$work/server-key.pem" --kubelet-preferred-address-types InternalIP \
    --admission-control-config-file "$work/admission.yaml" --allow-privileged
  await "the API server is ready" kubectl get --raw /readyz
  spawn kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --root-ca-file "$work/ca.pem" --service-account-private-key-file "$work/server-key.pem" \
    --node-monitor-grace-period 10m
  spawn kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
}

start_runtime() {
  mkdir -p /run/cni
  cat >/run/cni/pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "pods",
  "ipam": {"type": "host-local", "subnet": "$pod_network", "gateway": "$node_address", "routes": [{"dst": "0.0.0.0/0"}]}
}]}
END
  cat >/run/containerd.toml <<END
version = 2
root = "$work/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "triyoke-check/pause:latest"
restrict_oom_score_adj = true
cni = { bin_dir = "$cache/cni/usr/lib/cni", conf_dir = "/run/cni" }
END
  spawn containerd --config /run/containerd.toml
  await "containerd answers" ctr version
  ctr --namespace k8s.io images import "$work/images.tar" >/dev/null
}

start_kubelet() {
  cat >/run/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupRoot: /triyoke-check
cgroupsPerQOS: false
enforceNodeAllocatable: []
# Without cgroups for pods, this kubelet crashes when it believes that one needs resizing.
featureGates: {InPlacePodVerticalScaling: false}
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
failSwapOn: false
singleProcessOOMKill: true
oomScoreAdj: 0
clusterDNS: [$dns_address]
clusterDomain: cluster.local
END
  cat >/run/Corefile <<END
. {
  bind $dns_address
  kubernetes cluster.local {
    kubeconfig $KUBECONFIG
  }
}
END
  spawn kubelet --config /run/kubelet.yaml --kubeconfig "$KUBECONFIG" --root-dir "$work/kubelet" \
    --hostname-override node --node-ip "$node_address"
  spawn kube-proxy --kubeconfig "$KUBECONFIG" --hostname-override node --proxy-mode nftables --oom-score-adj 0 \
    --cluster-cidr "$pod_network" --conntrack-max-per-core 0 \
    --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  spawn coredns -conf /run/Corefile
  await "the node is ready" kubectl wait --for condition=Ready node/node
}

# There is no provisioner, so claims find volumes that were made beforehand.
add_volume() {
  mkdir -p "$work/volumes/$1"
  kubectl create --filename - <<END
apiVersion: v1
kind: PersistentVolume
metadata: {name: $1}
spec:
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  local: {path: $work/volumes/$1}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}
END
}

start_node() {
  local number
  mkdir -p "$work/logs"
  isolate
  make_credentials >/dev/null
  start_runtime
  start_control_plane
  start_kubelet
  for number in 1 2 3; do add_volume "volume-$number"; done >/dev/null
}

# The bridge plugin enforces no NetworkPolicy until this is called.
enforce_policies() { spawn scripts/deployment/enforce_policies.py; }

# An engine of the cluster's own, which takes only clients with a certificate.
start_docker_engine() {
  echo '{}' >/run/dockerd.json
  spawn dockerd --config-file /run/dockerd.json --containerd "$CONTAINERD_ADDRESS" --data-root "$work/docker" \
    --cgroup-parent /triyoke-check --bridge none --iptables=false --host unix:///run/docker.sock \
    --host "tcp://$node_address:2376" --tlsverify --tlscacert "$work/ca.pem" \
    --tlscert "$work/server.pem" --tlskey "$work/server-key.pem"
  await "the Docker engine answers" docker version
  ctr --namespace k8s.io images list --quiet | grep triyoke-check/sandbox |
    xargs ctr --namespace k8s.io images export - | docker load --quiet >/dev/null
}
