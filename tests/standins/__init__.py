"""Stand-ins for CANN's libraries, which act as each release's source does or was seen to.

Where the real library would hang, crash or corrupt a capture, a stand-in notes a violation and
carries on. `build` compiles them and `driver` works them from a test.

    libprofapi.so         front.c               callbacks; loads libprofimpl.so at the first init
    libprofimpl.so        full.c or nano.c      the collector, with settings.c and capture.c
    libacl_rt.so          ascendcl.c            the runtime's translation of device ids
    libacl_mdl.so, …      native/               all of ACL, for C programs
    libstandin_ledger.so  ledger.c              what happened, and the knobs that tests turn

release.h says what differs between releases.
"""
