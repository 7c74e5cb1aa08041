<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="usdtune batch" tests="1" skipped="0" failures="0" errors="0">
    <testsuite name="usdtune batch" tests="1" skipped="0" errors="0" failures="0">
        <testcase name="a" classname="usdtune.batch">
            <system-out>accepted position 0.039 → 2.86e-5</system-out>
        </testcase>
    </testsuite>
</testsuites>
