# meson setup build && meson test -C build --setup jostle --print-errorlogs
project('account', 'c')

test('never_overdrawn',
     executable('plain_test', 'account.c', 'plain_test.c', dependencies: dependency('threads')))

add_test_setup('jostle', exe_wrapper: [find_program('jostle'), 'run', '--runs', '500', '--'])
