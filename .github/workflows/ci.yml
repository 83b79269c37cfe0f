name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make test
      - run: shellcheck main scripts/*.sh scripts/container/*.sh

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: docker build --tag bids-idgcn .
      - name: Run the demo in the image
        run: |
          mkdir study out
          flags=(--rm --read-only --network none)
          docker run "${flags[@]}" -v "$PWD/study:/data" --entrypoint bids-idgcn-data bids-idgcn demo /data
          docker run "${flags[@]}" -v "$PWD/study:/data:ro" -v "$PWD/out:/out" bids-idgcn /data /out group
          test -O out/group/default/report.html
          docker run "${flags[@]}" -v "$PWD/study:/data:ro" -v "$PWD/out:/out" bids-idgcn /data /out group --model abide-asd
          test -O out/group/applied/report.html

  # The tag v1.2.3 publishes ghcr.io/OWNER/NAME:1.2.3, which is the image that `main` starts.
  publish:
    if: github.ref_type == 'tag'
    needs: [test, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
      - name: Build and push the image
        env:
          TOKEN: ${{ secrets.GITHUB_TOKEN }}
        run: |
          version=$(sed -n 's/^version=//p' main)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "error: The tag is $GITHUB_REF_NAME, but the code is version $version." >&2
            exit 1
          fi
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          docker build --tag "$image:$version" --tag "$image:latest" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" .
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push --all-tags "$image"
