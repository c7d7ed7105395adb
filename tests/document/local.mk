check_PROGRAMS += tests/document/parser
TESTS += tests/document/parser
EXTRA_DIST += tests/document/cases.tsv

tests_document_parser_CFLAGS = $(test_cflags) -DCASES='"$(abs_top_srcdir)/tests/document/cases.tsv"'
tests_document_parser_LDADD = daemon/supervisor/libpolicy.la proto/libproto.la $(tap_libs)
