name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  names:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: names
        name: Check the tag against Cargo.toml and the chart
        run: |
          version=$(lab/version "$GITHUB_REF_NAME")
          printf '%s\n' "version=$version" "image=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  test:
    needs: names
    uses: ./.github/workflows/test.yml

  archives:
    needs: names
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # The Containerfile's base. Its C library is older than the runner's, so the binary runs on more machines.
    container: rust:1.95-bookworm
    env:
      RAYWARD_IMAGE: ${{ needs.names.outputs.image }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: ./dev package dist
      - uses: actions/upload-artifact@v6
        with:
          name: archives-${{ matrix.runner }}
          path: dist

  image:
    needs: names
    runs-on: ubuntu-24.04
    env:
      RAYWARD_IMAGE: ${{ needs.names.outputs.image }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: |
          image=$(lab/release-image --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY")
          buildah run "$(buildah from --pull=never "$image")" /manager --version
          buildah manifest push --all "$image" oci-archive:image.tar
      - uses: actions/upload-artifact@v6
        with:
          name: image
          path: image.tar

  # Only this job may write, and it runs nothing from the repository or its dependencies.
  publish:
    needs: [names, test, archives, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_REPO: ${{ github.repository }}
      GH_TOKEN: ${{ github.token }}
      IMAGE: ${{ needs.names.outputs.image }}
      VERSION: ${{ needs.names.outputs.version }}
    steps:
      - uses: actions/download-artifact@v7
      - name: Gather the archives
        run: |
          mkdir dist
          for folder in archives-*; do cp "$folder"/rayward-* dist/; done
          cd dist
          sha256sum rayward-* >SHA256SUMS
      - name: Push the image, then the chart that names it
        run: |
          skopeo login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          skopeo copy --all oci-archive:image/image.tar "docker://$IMAGE:$VERSION"
          helm registry login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/rayward-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
      - name: Make the release
        env:
          PRERELEASE: ${{ contains(needs.names.outputs.version, '-') }}
        run: |
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --prerelease="$PRERELEASE" --notes "\
          [Changes]($GITHUB_SERVER_URL/$GH_REPO/blob/$GITHUB_REF_NAME/CHANGELOG.md). The image is \`$IMAGE:$VERSION\`.

              helm install rayward oci://${IMAGE%/*}/charts/rayward --version $VERSION --namespace rayward-system --create-namespace"
