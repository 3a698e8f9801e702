#include <bzlib.h>
#include <math.h>

#include "miopen/finddb.h"
#include "miopen/kernel.h"
#include "miopen/kinds.h"
#include "support/cachefile.h"
#include "util/text.h"

#define GEMM "miopenConvolutionFwdAlgoGEMM"
#define ITEM(solver, time) solver ":" time ",0," GEMM
#define FIND(value) (&(struct record){ bytes_of("1-2-F"), bytes_of(value) })

static const char *fault_of(enum file_kind kind, const struct record *record)
{
	static struct error err;

	if (!record_check(kind, record, &err))
		return "";
	assert_int_equal(err.code, EBADMSG);
	return err.text;
}

static void a_kernel_is_checked_by_length_and_md5(void **state)
{
	enum {
		CODE_SIZE = 100000
	};
	cleanup_records struct record_list list = { 0 };
	cleanup_free uint8_t *value = malloc(2 * CODE_SIZE);
	unsigned size = 2 * CODE_SIZE - KERNEL_VALUE_HEAD;

	(void)state;
	record_list_add_kernel(&list, 1, 100, CODE_SIZE);
	const struct record *raw = list.items;
	assert_string_equal(fault_of(FILE_KERNELS, raw), "");
	assert_contains(fault_of(FILE_KERNELS, &(struct record){ raw->key, { raw->value.data, 1000 } }), "wrong MD5");
	assert_contains(fault_of(FILE_KERNELS, &(struct record){ raw->key, { raw->value.data, 10 } }), "no code");
	assert_contains(fault_of(FILE_KERNELS, &(struct record){ LITERAL("name"), raw->value }), "key");
	assert_contains(fault_of(FILE_KERNELS, &(struct record){ LITERAL("a\0b\0c"), raw->value }), "key");

	memcpy(value, raw->value.data, KERNEL_VALUE_HEAD);
	assert_int_equal(BZ2_bzBuffToBuffCompress((char *)value + KERNEL_VALUE_HEAD, &size,
						  (char *)raw->value.data + KERNEL_VALUE_HEAD, CODE_SIZE, 9, 0, 0),
			 BZ_OK);
	struct record packed = { raw->key, { value, KERNEL_VALUE_HEAD + size } };
	put_le64(value, CODE_SIZE - 1);
	assert_contains(fault_of(FILE_KERNELS, &packed), "wrong length");
	put_le64(value, CODE_SIZE + 1);
	assert_contains(fault_of(FILE_KERNELS, &packed), "wrong length");
	put_le64(value, UINT64_MAX);
	assert_contains(fault_of(FILE_KERNELS, &packed), "too large");
	put_le64(value, CODE_SIZE);
	assert_string_equal(fault_of(FILE_KERNELS, &packed), "");
	value[8] = value[8] == '0' ? '1' : '0';
	assert_contains(fault_of(FILE_KERNELS, &packed), "wrong MD5");
	packed.value.size -= 20;
	assert_contains(fault_of(FILE_KERNELS, &packed), "cannot be decompressed");
}

static void a_find_record_torn_anywhere_is_refused(void **state)
{
	const struct bytes whole = LITERAL(ITEM("Gemm", "1.5"));

	(void)state;
	assert_string_equal(fault_of(FILE_FIND, &(struct record){ LITERAL("k"), whole }), "");
	for (size_t size = 0; size < whole.size; size++)
		assert_string_not_equal(fault_of(FILE_FIND, &(struct record){ LITERAL("k"), { whole.data, size } }),
					"");
	assert_string_equal(fault_of(FILE_FIND, FIND(GEMM ":gemm,2.1,7375872,rocBlas,not used")), "");
	assert_string_equal(fault_of(FILE_FIND, FIND("Fused:0.5,0,fusion")), "");
	assert_string_not_equal(fault_of(FILE_FIND, FIND(ITEM("A", "1,5x"))), "");
	assert_string_not_equal(fault_of(FILE_FIND, FIND(ITEM("A", "1") ";A:\nk=B")), "");
	assert_string_not_equal(fault_of(FILE_FIND, &(struct record){ LITERAL("a=b"), whole }), "");
}

static void perf_records_must_fit_their_files(void **state)
{
	cleanup_records struct record_list list = { 0 };

	(void)state;
	assert_string_equal(fault_of(FILE_PERF_TEXT, &(struct record){ LITERAL("p\0S"), LITERAL("K<1, a: b>") }), "");
	assert_contains(fault_of(FILE_PERF_TEXT, &(struct record){ LITERAL("p\0S"), LITERAL("1;T:2") }), "parameters");
	assert_contains(fault_of(FILE_PERF_TEXT, &(struct record){ LITERAL("p"), LITERAL("1") }), "solver");
	assert_contains(fault_of(FILE_PERF_TEXT, &(struct record){ LITERAL("\0S"), LITERAL("1") }), "no key");

	record_list_add_tuning(&list, 0, 1, "S");
	assert_string_equal(fault_of(FILE_PERF_SQL, list.items), "");
	/* A second spelling of a number would be a second key for one row. */
	*(char *)memmem(list.items->key.data, list.items->key.size, "100001", 6) = '0';
	assert_contains(fault_of(FILE_PERF_SQL, list.items), "key");
}

static void only_a_measured_time_can_be_the_best(void **state)
{
	(void)state;
	assert_true(finddb_best_time(LITERAL(ITEM("A", "2.5") ";" ITEM("B", "0.25"))) == 0.25);
	assert_true(finddb_best_time(LITERAL(ITEM("A", "1.5e-05") ";" ITEM("B", "1e+02"))) == 1.5e-05);
	assert_true(finddb_best_time(LITERAL(
			    ITEM("A", "0.0") ";" ITEM("B", "-1") ";" ITEM("C", "-nan") ";" ITEM("D", "7"))) == 7);
	assert_true(finddb_best_time(LITERAL(ITEM("A", "3") ";" ITEM("A", "1"))) == 3);
	assert_true(finddb_best_time(LITERAL(GEMM ":gemm,2.125,1,rocBlas,<unused>")) == 2.125);
	assert_true(isinf(finddb_best_time(LITERAL(ITEM("A", "0")))));
	assert_true(isinf(finddb_best_time((struct bytes){ 0 })));
}

static void noise_in_times_is_no_change(void **state)
{
	const struct record_summary before = record_summarize(FILE_FIND, FIND(ITEM("A", "1") ";" ITEM("B", "2")));

	(void)state;
	assert_false(record_changed(FILE_FIND, FIND(ITEM("B", "9") ";" ITEM("A", "0.1")), before));
	assert_false(record_changed(FILE_FIND, FIND(ITEM("A", "1.09") ";" ITEM("B", "1")), before));
	assert_true(record_changed(FILE_FIND, FIND(ITEM("A", "1.11") ";" ITEM("B", "1")), before));
	assert_true(record_changed(FILE_FIND, FIND(ITEM("A", "1")), before));
	assert_true(record_changed(FILE_FIND, FIND(ITEM("A", "1") ";" ITEM("C", "2")), before));

	assert_false(record_changed(FILE_PERF_TEXT, FIND("1,2"), record_summarize(FILE_PERF_TEXT, FIND("1,2"))));
	assert_true(record_changed(FILE_PERF_TEXT, FIND("1,3"), record_summarize(FILE_PERF_TEXT, FIND("1,2"))));
	assert_false(record_changed(FILE_KERNELS, FIND("new"), record_summarize(FILE_KERNELS, FIND("old"))));
}

static void a_key_is_described_in_printable_words(void **state)
{
	cleanup_records struct record_list list = { 0 };
	char text[256];

	(void)state;
	record_describe(FILE_KERNELS, LITERAL("conv.cpp.o\0 -DX=\x1b"), text, sizeof text);
	assert_string_equal(text, "conv.cpp.o -DX=?");
	record_describe(FILE_PERF_TEXT, LITERAL("2x16xF\0Solver"), text, 10);
	assert_string_equal(text, "2x16xF So");
	record_list_add_tuning(&list, 0, 1, "Solver");
	record_describe(FILE_PERF_SQL, list.items->key, text, sizeof text);
	assert_true(text_starts_with(text, "100001x100001x") && text_ends_with(text, "x100001xWxWxW Solver"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_kernel_is_checked_by_length_and_md5),
		cmocka_unit_test(a_find_record_torn_anywhere_is_refused),
		cmocka_unit_test(perf_records_must_fit_their_files),
		cmocka_unit_test(only_a_measured_time_can_be_the_best),
		cmocka_unit_test(noise_in_times_is_no_change),
		cmocka_unit_test(a_key_is_described_in_printable_words),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
