<?xml version="1.0" encoding="UTF-8"?>
{%- macro counts(cases) %} tests="{{ cases|length }}"
  {%- for name, tag in [["skipped", "skipped"], ["failures", "failure"], ["errors", "error"]] %} {{ name }}="{{ cases|selectattr("tag", "eq", tag)|list|length }}"{% endfor %}
{%- endmacro %}
<testsuites name="svmcert audit {{ run }}"{{ counts(all) }}>
{%- for name, cases, notes in suites %}
    <testsuite name="{{ name }}"{{ counts(cases) }}>
    {%- for case in cases %}
        <testcase name="{{ case.name }}" classname="{{ name }}">
            <{{ case.tag }}{% if case.message %} message="{{ case.message }}"{% endif %}>{{ case.text }}</{{ case.tag }}>
        </testcase>
    {%- endfor %}
        <system-out>{{ notes }}</system-out>
    </testsuite>
{%- endfor %}
</testsuites>
