dist_doc_DATA = \
	NEWS.md \
	doc/architecture.md \
	doc/compatibility.md \
	doc/configuration.md \
	doc/development.md doc/devices.md \
	doc/faults.md \
	doc/held-sessions.md \
	doc/operating.md \
	doc/performance.md \
	doc/performance.svg \
	doc/programming.md \
	doc/provisions.md \
	doc/releases.md \
	doc/security.md \
	doc/shared-memory.md \
	doc/soft-device.md \
	doc/verbsctl.md

slurmdir = $(pkgdatadir)/slurm
slurm_SCRIPTS = doc/slurm/epilog doc/slurm/prolog
dist_slurm_SCRIPTS = doc/slurm/task-prolog
EXTRA_DIST += $(slurm_SCRIPTS:=.in)
CLEANFILES += $(slurm_SCRIPTS)

$(slurm_SCRIPTS): %: %.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(substitute_directories) $< >$@ && chmod +x $@

examplesdir = $(docdir)/examples
dist_examples_DATA = $(example_programs:=.c) doc/examples/example.h \
	doc/examples/cache.h doc/examples/cache.json

example_programs = \
	doc/examples/allocators \
	doc/examples/by-address \
	doc/examples/cache-reader \
	doc/examples/cache-server \
	doc/examples/demo \
	doc/examples/dma \
	doc/examples/explicit-odp \
	doc/examples/implicit-odp \
	doc/examples/qp-queries \
	doc/examples/thread-domains
noinst_PROGRAMS += $(example_programs)

# Without -no-install, libtool would make each a wrapper script.
example_ldflags = $(AM_LDFLAGS) -no-install

doc_examples_allocators_LDFLAGS = $(example_ldflags)
doc_examples_allocators_LDADD = lib/libverbsd.la

doc_examples_by_address_LDFLAGS = $(example_ldflags)
doc_examples_by_address_LDADD = lib/libverbsd.la

doc_examples_cache_reader_LDFLAGS = $(example_ldflags)
doc_examples_cache_reader_LDADD = lib/libverbsd.la

doc_examples_cache_server_LDFLAGS = $(example_ldflags)
doc_examples_cache_server_LDADD = lib/libverbsd.la

doc_examples_demo_LDFLAGS = $(example_ldflags)
doc_examples_demo_LDADD = lib/libverbsd.la

doc_examples_explicit_odp_LDFLAGS = $(example_ldflags)
doc_examples_explicit_odp_LDADD = lib/libverbsd.la

doc_examples_implicit_odp_LDFLAGS = $(example_ldflags)
doc_examples_implicit_odp_LDADD = lib/libverbsd.la

doc_examples_qp_queries_LDFLAGS = $(example_ldflags)
doc_examples_qp_queries_LDADD = lib/libverbsd.la

doc_examples_thread_domains_LDFLAGS = $(example_ldflags)
doc_examples_thread_domains_LDADD = lib/libverbsd.la
