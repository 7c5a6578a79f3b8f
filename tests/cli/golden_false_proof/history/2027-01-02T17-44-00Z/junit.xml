<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="svmcert audit 2027-01-02T17-44-00Z" tests="2" skipped="1" failures="0" errors="0">
    <testsuite name="m" tests="2" skipped="1" errors="0" failures="0">
        <testcase name="complete" classname="m"/>
        <testcase name="m: max_drop" classname="m">
            <skipped message="nothing to compare with">nothing to compare with
</skipped>
        </testcase>
        <system-out>No earlier run has passed, so there is nothing to compare with.
</system-out>
    </testsuite>
</testsuites>
