public_protocols = proto/common.proto proto/verbs.proto proto/cm.proto proto/client.proto \
	proto/inventory.proto proto/fault.proto proto/admin.proto
protocols = $(public_protocols) proto/link.proto proto/fabric.proto proto/opener.proto

protodir = $(pkgdatadir)/proto
proto_DATA = $(public_protocols)
EXTRA_DIST += $(protocols)

BUILT_SOURCES += $(protocols:.proto=.pb-c.h)
CLEANFILES += $(protocols:.proto=.pb-c.h) $(protocols:.proto=.pb-c.c)

%.pb-c.c %.pb-c.h: %.proto
	$(AM_V_GEN)$(PROTOC_C) -I$(srcdir) --c_out=$(builddir) $<

noinst_LTLIBRARIES += proto/libproto.la
proto_libproto_la_SOURCES = \
	proto/arena.c proto/arena.h \
	proto/client.h \
	proto/cm.c proto/cm.h \
	proto/convert.c proto/convert.h \
	proto/defaults.h \
	proto/event.h \
	proto/fault.h \
	proto/fence.h \
	proto/flaw.c proto/flaw.h \
	proto/keys.def \
	proto/names.c proto/names.h proto/node.h proto/node_type.h proto/port_attr.h \
	proto/frame.c proto/frame.h \
	proto/resource.c proto/resource.h \
	proto/ring.h \
	proto/transport.h \
	proto/witness.h
nodist_proto_libproto_la_SOURCES = \
	proto/common.pb-c.c \
	proto/admin.pb-c.c \
	proto/fault.pb-c.c \
	proto/verbs.pb-c.c \
	proto/cm.pb-c.c \
	proto/inventory.pb-c.c \
	proto/client.pb-c.c
proto_libproto_la_LIBADD = $(PROTOBUF_C_LIBS)

# What only the daemon speaks.
noinst_LTLIBRARIES += proto/liblink.la
proto_liblink_la_SOURCES = proto/link.h proto/fabric.h
nodist_proto_liblink_la_SOURCES = proto/link.pb-c.c proto/fabric.pb-c.c proto/opener.pb-c.c
