#include "util/json.h"

#include <inttypes.h>

#include "util/text.h"

static void put_string(FILE *stream, const char *text)
{
	fputc('"', stream);
	while (*text) {
		const unsigned char *byte = (const unsigned char *)text;
		const size_t length = text_character_length(text);

		if (!length)
			fputs("\\ufffd", stream);
		else if (*byte == '"' || *byte == '\\')
			fprintf(stream, "\\%c", *byte);
		/* JSON allows DEL and the C1 controls, but a terminal would obey them. */
		else if (*byte < 0x20 || *byte == 0x7f || (*byte == 0xc2 && byte[1] < 0xa0))
			fprintf(stream, "\\u%04x", byte[length - 1]);
		else
			fwrite(text, 1, length, stream);
		text += length ? length : 1;
	}
	fputc('"', stream);
}

static void start_line(const struct json *json)
{
	fprintf(json->stream, "\n%*s", (int)json->depth * 2, "");
}

static void start_value(struct json *json, const char *name)
{
	if (json->needs_comma)
		fputc(',', json->stream);
	if (json->depth)
		start_line(json);
	if (name) {
		put_string(json->stream, name);
		fputs(": ", json->stream);
	}
	json->needs_comma = true;
}

void json_open(struct json *json, const char *name, char bracket)
{
	start_value(json, name);
	fputc(bracket, json->stream);
	json->depth++;
	json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
	json->depth--;
	if (json->needs_comma)
		start_line(json);
	fputc(bracket, json->stream);
	if (!json->depth)
		fputc('\n', json->stream);
	json->needs_comma = json->depth > 0;
}

void json_string(struct json *json, const char *name, const char *text)
{
	start_value(json, name);
	if (text)
		put_string(json->stream, text);
	else
		fputs("null", json->stream);
}

void json_optional(struct json *json, const char *name, const char *text)
{
	json_string(json, name, text && *text ? text : NULL);
}

void json_strings(struct json *json, const char *name, const struct names *texts)
{
	json_open(json, name, '[');
	array_for_each(text, texts)
		json_string(json, NULL, *text);
	json_close(json, ']');
}

void json_number(struct json *json, const char *name, uint64_t number)
{
	start_value(json, name);
	fprintf(json->stream, "%" PRIu64, number);
}

void json_bool(struct json *json, const char *name, bool value)
{
	start_value(json, name);
	fputs(value ? "true" : "false", json->stream);
}

void json_null(struct json *json, const char *name)
{
	json_string(json, name, NULL);
}
