device:
  command: [collectd, -f, -C, "${GRABLI_STATE_DIR}/collectd.conf"]
  env:
    # Where collectd was unpacked, if it is not installed.
    COLLECTD_ROOT: ""
  files:
    collectd.conf: collectd.conf.in
