noinst_LTLIBRARIES += daemon/device/libtransition.la
daemon_device_libtransition_la_SOURCES = \
	daemon/device/provider/cm.h \
	daemon/device/provider/ops.h \
	daemon/device/provider/transition.c daemon/device/provider/transition.h

noinst_LTLIBRARIES += daemon/device/libdevice.la
daemon_device_libdevice_la_SOURCES = \
	daemon/device/cm.c daemon/device/cm.h \
	daemon/device/device.c daemon/device/device.h \
	daemon/device/disarm.c daemon/device/disarm.h \
	daemon/device/dual_cm.c daemon/device/dual_cm.h \
	daemon/device/gid.c daemon/device/gid.h \
	daemon/device/kernel_cm.c daemon/device/kernel_cm.h \
	daemon/device/loopback.c daemon/device/loopback.h \
	daemon/device/lost.c daemon/device/lost.h \
	daemon/device/notice.c daemon/device/notice.h \
	daemon/device/probe.c daemon/device/probe.h \
	daemon/device/quirks.c daemon/device/quirks.h
daemon_device_libdevice_la_LIBADD = $(IBVERBS_LIBS)
