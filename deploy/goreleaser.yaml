# make dist runs this. It publishes nothing.
version: 2
project_name: wardn
dist: bin/dist
snapshot:
  version_template: "{{ .Env.VERSION }}"

builds:
  - &program
    id: wardn
    main: ./cmd/wardn
    binary: wardn
    targets: [linux_amd64_v1, linux_arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X wardn/cmd/internal/cli.stamp={{ .Version }}"]
  - <<: *program
    id: wardn-bench
    main: ./bench/wardn-bench
    binary: wardn-bench
  - <<: *program
    id: wardn-cabinet
    main: ./cmd/wardn-cabinet
    binary: wardn-cabinet
    targets: [linux_amd64_v1, linux_arm64, linux_arm_7]

archives:
  - id: wardn
    ids: [wardn, wardn-bench]
    wrap_in_directory: true
    # Not all of deploy, where compose/.env may hold passwords.
    files: [LICENSE, "*.md", "docs/*.*", deploy/systemd/wardn.service, deploy/debian/wardn.env, deploy/keycloak/*, deploy/monitoring/*, deploy/mosquitto/*]
  - id: wardn-cabinet
    ids: [wardn-cabinet]
    name_template: "wardn-cabinet_{{ .Version }}_{{ .Os }}_{{ .Arch }}{{ with .Arm }}v{{ . }}{{ end }}"
    wrap_in_directory: true
    files:
      - LICENSE
      - {src: docs/installer.md, strip_parent: true}
      - {src: deploy/systemd/wardn-cabinet.service, strip_parent: true}

nfpms:
  - &package
    id: wardn
    ids: [wardn]
    package_name: wardn
    description: Server of a self-hosted, multi-tenant door access control
    file_name_template: "{{ .ConventionalFileName }}"
    formats: [deb]
    maintainer: The wardn project
    license: Apache-2.0
    section: admin
    dependencies: [passwd, ca-certificates]
    recommends: ["postgresql (>= 15)"]
    scripts: {postinstall: deploy/debian/wardn.postinst, preremove: deploy/debian/prerm, postremove: deploy/debian/postrm}
    contents:
      - {src: deploy/systemd/wardn.service, dst: /lib/systemd/system/wardn.service}
      - {src: deploy/debian/wardn.env, dst: /etc/wardn/wardn.env, type: config|noreplace, file_info: {mode: 0640}}
      - {src: deploy/debian/completion.bash, dst: /usr/share/bash-completion/completions/wardn}
      - {src: LICENSE, dst: /usr/share/doc/wardn/copyright}
      - {src: docs/*.md, dst: /usr/share/doc/wardn/}
  - <<: *package
    id: wardn-cabinet
    ids: [wardn-cabinet]
    package_name: wardn-cabinet
    description: Door controller of wardn
    dependencies: [ca-certificates]
    recommends: []
    scripts: {postinstall: deploy/debian/wardn-cabinet.postinst, preremove: deploy/debian/prerm, postremove: deploy/debian/postrm}
    contents:
      - {src: deploy/systemd/wardn-cabinet.service, dst: /lib/systemd/system/wardn-cabinet.service}
      - {src: deploy/debian/wardn-cabinet.env, dst: /etc/wardn-cabinet.env, type: config|noreplace, file_info: {mode: 0600}}
      - {src: deploy/debian/completion.bash, dst: /usr/share/bash-completion/completions/wardn-cabinet}
      - {src: LICENSE, dst: /usr/share/doc/wardn-cabinet/copyright}
      - {src: docs/installer.md, dst: /usr/share/doc/wardn-cabinet/installer.md}

checksum:
  name_template: SHA256SUMS
changelog:
  disable: true
