# Copy to .gitlab-ci.yml. Among the project's CI/CD variables, set USDTUNE_REPOSITORY (where
# usdtune's source is), USDTUNE_REVISION (a tag or commit of it) and, for the comment, COMMENT_TOKEN
# (a project access token with the scope `api`).
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"

variables:
  ASSETS: robots # the folder with the assets and their run specs
  GIT_DEPTH: "0"

default:
  image: rust:1.95
  cache:
    key: usdtune-$USDTUNE_REVISION
    paths: [.usdtune-install]
  before_script:
    - export PATH="$PWD/.usdtune-install/bin:$PATH"
    - command -v usdtune || cargo install --locked --root .usdtune-install --git "$USDTUNE_REPOSITORY" --rev "$USDTUNE_REVISION" usdtune

lint:
  script:
    - usdtune lint "$ASSETS" --all-variants --format junit > lint.xml
  artifacts:
    when: always
    reports:
      junit: lint.xml

batch:
  script:
    - usdtune batch "$ASSETS" --out runs
  artifacts:
    when: always
    paths: [runs]
    reports:
      junit: runs/junit.xml

diff:
  script:
    # Status 1 says that something differs, which is no failure here.
    - usdtune diff "$ASSETS" --git "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --format markdown > physics.md || [ $? -eq 1 ]
    - |
      if [ -n "${COMMENT_TOKEN:-}" ]; then
        curl --fail --silent --show-error --header "PRIVATE-TOKEN: $COMMENT_TOKEN" --data-urlencode body@physics.md \
          "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      fi
  artifacts:
    paths: [physics.md]
