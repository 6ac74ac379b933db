#!/usr/bin/env bash
# What check-cluster does with its node. Needs common.sh and node.sh. The steps build on each other, in this order.

: "${work:?}" "${node_address:?}"
of() { echo "app.kubernetes.io/component in ($1)"; }

pods() { kubectl get pods --selector "$(of "$1")" --output name; }

has_pods() { [[ $(pods "$1" | wc -l) == "$2" ]]; }

containers_are() { [[ $(docker ps --all --quiet | wc -l) == "$1" ]]; }

restarts() { kubectl get pods --output json | jq '[.items[].status.containerStatuses[].restartCount] | add'; }

deploy() {
  helm upgrade --install triyoke helm/triyoke --reuse-values --values scripts/deployment/cluster-values.yaml \
    --wait --timeout 10m "$@" >/dev/null
}

passwords() { kubectl get secret triyoke-passwords --output json | jq -c .data; }

find_server() {
  TRIYOKE_URL=http://$(kubectl get service triyoke-server --output 'jsonpath={.spec.clusterIP}'):8080
  TRIYOKE_TOKEN=$(passwords | jq -r '.token | @base64d')
  export TRIYOKE_URL TRIYOKE_TOKEN
  await "the server answers" api /readyz
}

demand_is() { api /v1/demand | jq -e ".$1 == $2"; }

# Whether the model has answered COUNT more turns of a KIND of step than the log had SINCE lines.
has_turns() { (($(tail -n "+$(($3 + 1))" "$work/logs/scripted-model.log" | grep -c "^$1") >= $2)); }

# await_busy KIND SANDBOXES: that many sandboxes run, and their steps take turns.
await_busy() {
  await "there are $2 sandboxes" has_pods sandbox "$2"
  await "$1 steps take turns" has_turns "$1" $(($2 * 2)) "$(wc -l <"$work/logs/scripted-model.log")"
}

install_chart() {
  say "installing the chart at the restricted level"
  kubectl create namespace triyoke >/dev/null
  kubectl create secret generic triyoke-keys --from-literal ANTHROPIC_API_KEY=scripted >/dev/null
  spawn "$work/triyoke/bin/scripted-model" "$node_address:8099" "$work"
  deploy
  find_server
}

refuse_open_network() {
  local report
  say "with no enforcement, helm test fails and a run is refused"
  refused=$(submit)
  report=$(helm test triyoke --logs --timeout 10m 2>&1) && fail "helm test passed on an open network"
  [[ $report == *"does not enforce"*"backend: docker"* ]] || fail "helm test did not say why: $report"
  sed -n '/does not enforce/,$p' <<<"$report"
  await "the run is paused" run_is "$refused" '.status == "paused" and (.reason | contains("does not enforce"))'
  expect "build turns" "$(grep -c ^build "$work/logs/scripted-model.log")" 0
  expect "sandboxes" "$(pods sandbox)" ""
}

pass_with_enforcement() {
  say "with the policies in nftables, helm test and the same run pass"
  enforce_policies
  await "the rules are in place" nft list table ip policies
  helm test triyoke --logs --timeout 10m | tail -n 4
  kubectl delete pod triyoke-test >/dev/null
  api "/v1/runs/$refused/resume" --request POST >/dev/null
  await_passed "$refused"
}

# Needs only install_chart and enforce_policies, and leaves the release and its runs as they were.
open_preview() {
  local run link address addresses app='<title>Counter</title>'
  say "opening a preview through each of two servers"
  deploy --set server.replicas=2,previews.enabled=true
  await "there are two servers" has_pods server 2
  run=$(submit)
  await_passed "$run"
  await "the run's sandboxes have gone" has_pods sandbox 0
  link=$(preview_link "$run")
  addresses=$(kubectl get pods --selector "$(of server)" --output 'jsonpath={.items[*].status.podIP}')
  for address in $addresses; do
    await "the server at $address shows the app" preview_shows "$link" "$address:8080" "$app"
    preview_shows "${link%%/.triyoke/*}/" "$address:8080" "needs a link" || fail "a preview opened with no link"
  done
  expect "the preview's sandboxes" "$(pods sandbox | wc -l)" 1

  say "replacing the servers, after which a visit wakes it"
  kubectl delete pods --selector "$(of server)" >/dev/null
  await "the preview's sandbox has gone" has_pods sandbox 0
  await "the app is back" preview_shows "$link" "${TRIYOKE_URL#http://}" "$app"
  api "/v1/runs/$run" --request DELETE
  await "the sandbox has gone with its run" has_pods sandbox 0
  deploy --set server.replicas=1,previews.enabled=false
  await "there is one server" has_pods server 1
}

check_confinement() {
  local sandbox address verb
  sandbox=$(pods sandbox | sed -n 1p)
  address=$(kubectl get "$sandbox" --output 'jsonpath={.status.podIP}')
  kubectl exec deployment/triyoke-generator --container generator -- bash -c "</dev/tcp/$node_address/8099"
  kubectl exec "$sandbox" -- timeout 3 bash -c "</dev/tcp/$node_address/8099" 2>/dev/null && fail "a sandbox reached the model"
  # The daemon's port has closed by now: a worker is refused at once, and anyone else hears nothing.
  reach() { kubectl exec "$1/triyoke-$2" --container "$2" -- bash -c "timeout 5 bash -c '</dev/tcp/$address/7077' 2>/dev/null; echo \$?"; }
  expect "a worker's and Redis's attempts" "$(reach deployment generator) $(reach statefulset redis)" "1 124"
  expect "a variable in the sandbox" "$(kubectl exec "$sandbox" -- printenv Mixed_Case)" kept
  for verb in "get secrets" "create pods --subresource exec" "patch pods" "delete networkpolicies"; do
    # shellcheck disable=SC2086 # Each holds several arguments.
    expect "may workers $verb" "$(kubectl auth can-i $verb --as system:serviceaccount:triyoke:triyoke-worker)" no
  done
}

disturb_running_jobs() {
  local runs before number
  say "starting three runs, and holding them in their builds"
  touch "$work"/hold-{build,evaluate}
  runs=("$(submit)" "$(submit)" "$(submit)")
  await_busy build 2
  await "demand counts two running steps and one waiting" demand_is generator 3
  check_confinement

  say "deleting the generator's pod"
  kubectl delete "$(pods generator)" >/dev/null
  await_busy build 2

  say "upgrading, which replaces every worker and the server"
  before=$(passwords)
  deploy --set settings.policy.daily_usd=1000
  expect "the passwords after an upgrade" "$(passwords)" "$before"
  await "the old pods have gone" has_pods planner,generator,evaluator,server 4
  await_busy build 2
  rm "$work/hold-build"
  await "all three runs want an evaluator" demand_is evaluator 3
  await_busy evaluate 1

  for number in 3 0 1; do
    say "scaling evaluators to $number"
    deploy --set evaluator.replicas=$number
    await "there are $number evaluators" has_pods evaluator $number
    await_busy evaluate $number
    demand_is evaluator 3 >/dev/null || fail "demand changed with the number of evaluators"
  done
  rm "$work/hold-evaluate"
  await_passed "${runs[@]}"
  await "no sandbox is left" has_pods sandbox 0
  expect "restarts" "$(restarts)" 0
}

survive_crashes() {
  local run
  say "killing a generator, Redis and RabbitMQ in the middle of a build"
  touch "$work/hold-build"
  run=$(submit)
  await_busy build 1
  kubectl exec deployment/triyoke-generator --container generator -- bash -c 'kill -KILL -1' 2>/dev/null || true
  kubectl delete pods --selector "$(of redis,rabbitmq)" --grace-period 1 >/dev/null
  rm "$work/hold-build"
  await_passed "$run"
  await "the orphaned sandbox is collected" has_pods sandbox 0
  (($(restarts) > 0)) || fail "the generator was not killed"
}

run_conformance() {
  say "running the conformance suite"
  kubectl create namespace conformance >/dev/null
  helm template triyoke helm/triyoke --set sandbox.kubernetes.namespace=conformance \
    --show-only templates/sandbox-policy.yaml | kubectl create --filename - >/dev/null
  await "the namespace can hold pods" kubectl --namespace conformance get serviceaccount default
  CARGO_MANIFEST_DIR=$PWD/shared/sandbox/engine TRIYOKE_TEST_NODE_ADDRESS=$node_address \
    TRIYOKE_TEST_SANDBOX_IMAGE=triyoke-check/sandbox:latest TRIYOKE_TEST_PLAIN_IMAGE=triyoke-check/base:latest \
    TRIYOKE_TEST_DAEMON_IMAGE=triyoke-check/triyoke:latest "$work/engine-tests" --test-threads 3 kubernetes::
}

pass_on_docker() {
  local run
  say "passing a run on a remote Docker engine, over TLS"
  start_docker_engine
  kubectl create secret generic docker-tls --from-file "$work/ca.pem" \
    --from-file "cert.pem=$work/client.pem" --from-file "key.pem=$work/client-key.pem" >/dev/null
  deploy --set "sandbox.backend=docker,sandbox.docker.host=tcp://$node_address:2376,sandbox.docker.tlsSecret=docker-tls"
  await "the old pods have gone" has_pods planner,generator,evaluator 3
  touch "$work/hold-build"
  run=$(submit)
  await "the engine has a sandbox" containers_are 1
  expect "sandbox pods" "$(pods sandbox)" ""
  rm "$work/hold-build"
  await_passed "$run"
  await "no container is left" containers_are 0
}

restore_backup() {
  local before
  say "restoring a backup into a new install"
  before=$(api /v1/runs | jq -S .runs)
  expect "the runs" "$(jq -c 'map(.status) | [unique, length]' <<<"$before")" '[["passed"],6]'
  kubectl exec triyoke-redis-0 -- triyoke-redis backup >"$work/backup.rdb" 2>/dev/null
  helm uninstall triyoke --wait >/dev/null
  kubectl delete persistentvolumeclaim data-triyoke-redis-0 >/dev/null
  await "no pod is left" has_pods planner,generator,evaluator,server,redis,rabbitmq,sandbox 0
  deploy --set={planner,generator,evaluator,server}.replicas=0
  kubectl exec --stdin triyoke-redis-0 -- triyoke-redis restore <"$work/backup.rdb"
  kubectl delete pod triyoke-redis-0 >/dev/null
  deploy --set server.replicas=1
  find_server
  expect "the runs after the restore" "$(api /v1/runs | jq -S .runs)" "$before"
}

try_docker_sidecar() {
  say "passing helm test with a Docker engine as a sidecar"
  kubectl label namespace triyoke pod-security.kubernetes.io/enforce=privileged >/dev/null
  deploy --set sandbox.backend=docker,sandbox.image.repository=triyoke-check/base \
    --set sandbox.docker.sidecar.enabled=true,sandbox.docker.sidecar.image=triyoke-check/dind \
    --set sandbox.docker.sidecar.resources.requests.cpu=10m --set={planner,generator,evaluator}.replicas=0
  helm test triyoke --logs --timeout 10m | tail -n 4
}

# Kinds that need another operator, and so have no schema here, are left to check-chart.
admit_other_values() {
  say "having the API server validate an HPA and an Ingress"
  helm template other helm/triyoke --no-hooks --values scripts/deployment/values/hpa-sidecar.yaml |
    kubectl create --dry-run=server --filename - >/dev/null
}

describe_failure() {
  kubectl get pods --all-namespaces --output wide
  kubectl get events --all-namespaces --field-selector type=Warning | tail -n 20
  kubectl logs --selector app.kubernetes.io/instance=triyoke --prefix --tail 15 --ignore-errors
}

check_everything() {
  install_chart
  refuse_open_network
  pass_with_enforcement
  open_preview
  disturb_running_jobs
  survive_crashes
  run_conformance
  pass_on_docker
  restore_backup
  try_docker_sidecar
  admit_other_values
  say "passed"
}
