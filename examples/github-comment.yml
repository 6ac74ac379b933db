# Turns a comment such as "/triyoke Sort the list by date", on a pull request that Triyoke opened, into a change to it.
#
# Save this as .github/workflows/triyoke.yml. Set the variable TRIYOKE_URL, and the secret TRIYOKE_TOKEN to a token of the
# tenant that opened the pull request. Give the first job an `app`, and the changes of several comments take turns.
name: Triyoke

on:
  issue_comment:
    types: [created]

permissions:
  pull-requests: write

jobs:
  change:
    if: github.event.issue.pull_request && github.event.issue.state == 'open' && startsWith(github.event.comment.body, '/triyoke')
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      # Nothing is checked out, and nothing that a person wrote is put into this script. Only jq reads the comment.
      - name: Ask for the change
        shell: bash
        env:
          GITHUB_TOKEN: ${{ github.token }}
          TRIYOKE_URL: ${{ vars.TRIYOKE_URL }}
          TRIYOKE_TOKEN: ${{ secrets.TRIYOKE_TOKEN }}
        run: |
          event() { jq -r "$1" "$GITHUB_EVENT_PATH"; }
          call() { curl -sS --fail-with-body -H 'Content-Type: application/json' "$@"; }
          github() { call --oauth2-bearer "$GITHUB_TOKEN" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY$1" "${@:2}"; }
          triyoke() { call --oauth2-bearer "$TRIYOKE_TOKEN" "${TRIYOKE_URL%/}$1" "${@:2}"; }
          reply() { jq -n --arg body "$1" '{$body}' | github "/issues/$(event .issue.number)/comments" -d @- >/dev/null; }
          refuse() { reply "$1" && exit 1; }

          permission=$(github "/collaborators/$(event '.comment.user.login | @uri')/permission" | jq -r .permission)
          if [[ $permission != admin && $permission != write ]]; then
            echo "The comment's author has no write access."
            exit 0
          fi

          event '.comment.body | capture("^/triyoke\\s+(?<words>\\S[\\s\\S]*)").words' >prompt.txt
          [[ -s prompt.txt ]] || refuse "Say what to change after /triyoke."

          # Anyone can name a run in a pull request of their own, so Triyoke must confirm it.
          run=$(event '.issue.body // "" | capture("Triyoke run .(?<id>[0-9a-f]+)").id')
          if ! triyoke "/v1/runs/${run:-none}/detail" >run.json ||
            [[ $(jq -r .delivery.pull_request run.json) != "$(event .issue.pull_request.html_url)" ]]; then
            refuse "Triyoke did not confirm that it delivered this pull request."
          fi

          # An app's change goes where its last version went.
          if app=$(jq -er .app run.json); then
            latest=$(triyoke "/v1/apps/$app" | jq -r .latest)
            pull=$(triyoke "/v1/runs/$latest" | jq -r '.delivery.pull_request // empty')
            [[ -z $pull || $pull == "$(event .issue.pull_request.html_url)" ]] || refuse "The app has gone on in $pull. Ask there."
          fi

          jq --rawfile prompt prompt.txt '
            if .app then
              {repo: .delivery.remote, ref: (.job.deliver.base // .job.ref)}
              + (.job | {app, deliver, model, max_usd, max_rounds, labels})
            else
              {continues: .id}
            end + {$prompt} | del(.. | nulls)' run.json >job.json
          if ! triyoke /v1/runs -H "Idempotency-Key: comment-$(event .comment.id)" --data-binary @job.json >next.json; then
            jq .detail next.json
            refuse "Triyoke did not take the change. The workflow's log says why."
          fi
          reply "Triyoke is working on it: ${TRIYOKE_URL%/}/runs/$(jq -r .id next.json)"
