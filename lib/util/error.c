#include "util/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "util/text.h"

/* `cause` survives even where a long path fills the buffer. Arguments may point into `err`. */
__attribute__((format(printf, 4, 0))) static int compose(struct error *err, int code, const char *cause,
							 const char *format, va_list arguments)
{
	struct error made = { .code = code };

	vsnprintf(made.text, cause ? sizeof made.text * 2 / 3 : sizeof made.text, format, arguments);
	if (cause)
		text_append(made.text, sizeof made.text, ": %s", cause);
	*err = made;
	return -1;
}

int error_set(struct error *err, int code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	compose(err, code, NULL, format, arguments);
	va_end(arguments);
	return -1;
}

int error_errno(struct error *err, int code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	compose(err, code, strerror(code), format, arguments);
	va_end(arguments);
	return -1;
}

int error_refuse(struct error *err, int code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	compose(err, code, NULL, format, arguments);
	va_end(arguments);
	err->refusal = true;
	return -1;
}

int error_wrap(struct error *err, const char *format, ...)
{
	const bool refusal = err->refusal;
	va_list arguments;

	va_start(arguments, format);
	compose(err, err->code, err->text, format, arguments);
	va_end(arguments);
	err->refusal = refusal;
	return -1;
}
