# Provision documents: the parser, and the schema against the parser.
check_PROGRAMS += tests/document/judge tests/document/parser
TESTS += tests/document/parser tests/document/schema.py
EXTRA_DIST += tests/document/cases.tsv tests/document/schema.py

tests_document_judge_LDADD = daemon/supervisor/libpolicy.la proto/libproto.la

tests_document_parser_CFLAGS = $(test_cflags) -DCASES='"$(abs_top_srcdir)/tests/document/cases.tsv"'
tests_document_parser_LDADD = daemon/supervisor/libpolicy.la proto/libproto.la $(tap_libs)
