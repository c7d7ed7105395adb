# What decides, and does no more input or output than to read files. Unit tests link it.
noinst_LTLIBRARIES += daemon/supervisor/libpolicy.la
daemon_supervisor_libpolicy_la_SOURCES = \
	daemon/supervisor/session/device_files.c daemon/supervisor/session/device_files.h \
	daemon/supervisor/tenant/ledger.c daemon/supervisor/tenant/ledger.h \
	daemon/supervisor/config/policy.c daemon/supervisor/config/policy.h \
	daemon/supervisor/core/reason.c daemon/supervisor/core/reason.h \
	daemon/supervisor/tenant/refusal.c daemon/supervisor/tenant/refusal.h \
	daemon/supervisor/config/config.c daemon/supervisor/config/config.h \
	daemon/supervisor/config/file.c daemon/supervisor/config/file.h \
	daemon/supervisor/config/id.c daemon/supervisor/config/id.h \
	daemon/supervisor/config/list.c daemon/supervisor/config/list.h \
	daemon/supervisor/config/port_set.c daemon/supervisor/config/port_set.h \
	daemon/supervisor/config/guess.c daemon/supervisor/config/guess.h \
	daemon/supervisor/config/survey.c daemon/supervisor/config/survey.h \
	daemon/supervisor/config/value.c daemon/supervisor/config/value.h \
	daemon/supervisor/document/document.c daemon/supervisor/document/document.h \
	daemon/supervisor/document/field.c daemon/supervisor/document/field.h \
	daemon/supervisor/document/objects.c daemon/supervisor/document/objects.h \
	daemon/supervisor/config/narrow.c daemon/supervisor/config/narrow.h
daemon_supervisor_libpolicy_la_CPPFLAGS = $(AM_CPPFLAGS) $(IBVERBS_CFLAGS) $(JSON_C_CFLAGS)
daemon_supervisor_libpolicy_la_LIBADD = base/libbase.la proto/liblink.la $(JSON_C_LIBS)

sbin_PROGRAMS += daemon/verbsd
daemon_verbsd_SOURCES = \
	daemon/supervisor/core/descriptors.c daemon/supervisor/core/descriptors.h \
	daemon/supervisor/core/events.h \
	daemon/supervisor/core/identity.c daemon/supervisor/core/identity.h \
	daemon/supervisor/core/listener.c daemon/supervisor/core/listener.h \
	daemon/supervisor/core/loader.c daemon/supervisor/core/loader.h \
	daemon/supervisor/core/log.c daemon/supervisor/core/log.h \
	daemon/supervisor/core/page.c daemon/supervisor/core/page.h \
	daemon/supervisor/core/privilege.c daemon/supervisor/core/privilege.h \
	daemon/supervisor/core/program.c daemon/supervisor/core/program.h \
	daemon/supervisor/core/runtime.c daemon/supervisor/core/runtime.h \
	daemon/supervisor/systemd/manager.c daemon/supervisor/systemd/manager.h \
	daemon/supervisor/systemd/store.c daemon/supervisor/systemd/store.h \
	daemon/supervisor/soft/injector.c daemon/supervisor/soft/injector.h \
	daemon/supervisor/record/claim_record.h daemon/supervisor/record/aim_record.h \
	daemon/supervisor/record/binding_record.c daemon/supervisor/record/binding_record.h \
	daemon/supervisor/record/slots.c daemon/supervisor/record/slots.h \
	daemon/supervisor/record/record.c daemon/supervisor/record/record.h \
	daemon/supervisor/tenant/tenant.c daemon/supervisor/tenant/tenant.h \
	daemon/supervisor/tenant/ports.c daemon/supervisor/tenant/ports.h \
	daemon/supervisor/session/admission.c daemon/supervisor/session/admission.h \
	daemon/supervisor/session/aim.c daemon/supervisor/session/aim.h \
	daemon/supervisor/session/claim.c daemon/supervisor/session/claim.h \
	daemon/supervisor/session/attachment.c daemon/supervisor/session/attachment.h \
	daemon/supervisor/session/bounds.c daemon/supervisor/session/bounds.h \
	daemon/supervisor/session/device_nodes.c daemon/supervisor/session/device_nodes.h \
	daemon/supervisor/session/health_check.c daemon/supervisor/session/health_check.h \
	daemon/supervisor/session/launch.c daemon/supervisor/session/launch.h \
	daemon/supervisor/session/link.c daemon/supervisor/session/link.h \
	daemon/supervisor/session/opener.c daemon/supervisor/session/opener.h \
	daemon/supervisor/session/session.c daemon/supervisor/session/session.h \
	daemon/supervisor/session/thread_gate.c daemon/supervisor/session/thread_gate.h \
	daemon/supervisor/session/worker.c daemon/supervisor/session/worker.h \
	daemon/supervisor/provision/archive.c daemon/supervisor/provision/archive.h \
	daemon/supervisor/provision/holder.c daemon/supervisor/provision/holder.h \
	daemon/supervisor/provision/provision.c daemon/supervisor/provision/provision.h \
	daemon/supervisor/provision/provisions.c daemon/supervisor/provision/provisions.h \
	daemon/supervisor/provision/socket_dir.c daemon/supervisor/provision/socket_dir.h \
	daemon/supervisor/admin/admin.c daemon/supervisor/admin/admin.h \
	daemon/supervisor/admin/faults.c daemon/supervisor/admin/faults.h \
	daemon/supervisor/admin/provisions.c daemon/supervisor/admin/provisions.h \
	daemon/supervisor/admin/reload.c daemon/supervisor/admin/reload.h \
	daemon/supervisor/admin/request.c daemon/supervisor/admin/request.h \
	daemon/supervisor/admin/sessions.c daemon/supervisor/admin/sessions.h \
	daemon/supervisor/admin/status.c daemon/supervisor/admin/status.h \
	daemon/supervisor/admin/tenants.c daemon/supervisor/admin/tenants.h \
	daemon/supervisor/main.c
daemon_verbsd_CPPFLAGS = $(AM_CPPFLAGS) $(LIBEVENT_CFLAGS) $(SYSTEMD_CFLAGS) \
	-DPKGLIBEXECDIR='"$(pkglibexecdir)"' -DPKGSYSCONFDIR='"$(sysconfdir)/$(PACKAGE)"'
daemon_verbsd_LDADD = \
	daemon/supervisor/libfabric.la \
	daemon/supervisor/libpolicy.la \
	proto/libproto.la \
	$(LIBEVENT_LIBS) $(SYSTEMD_LIBS)

# The schema of documents. Its template says what each step does.
schema_template = daemon/supervisor/document/provision.schema.json.in
pkgdata_DATA = daemon/provision.schema.json
EXTRA_DIST += $(schema_template)
CLEANFILES += daemon/provision.schema.json

daemon/provision.schema.json: $(schema_template) proto/keys.def
	$(AM_V_GEN)$(CC) -E -P -undef -I$(top_srcdir) -x c -o $@.tmp $(top_srcdir)/$(schema_template) && \
		$(SED) -Ez 's/" *\+ *"//g; s/\n+/\n/g; s/,(\n *\})/\1/g' $@.tmp >$@ && rm $@.tmp
