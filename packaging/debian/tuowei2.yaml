# The supervisor's settings. After a change: systemctl restart tuowei2
# Every key is in /usr/share/doc/tuowei2/configuration.md.
tuowei2:
  # To let a service connect: adduser ITS_USER tuowei2
  allow-groups: [tuowei2]
