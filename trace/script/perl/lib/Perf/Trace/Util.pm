# Times and averages, for trace handlers.
package Perf::Trace::Util;
use strict;
use warnings;
use Exporter 'import';

our @EXPORT = qw(avg nsecs nsecs_secs nsecs_nsecs nsecs_usecs nsecs_str clear_term);

my $SECOND = 1_000_000_000;

sub avg         { return $_[0] / $_[1] }
sub nsecs       { return $_[0] * $SECOND + $_[1] }
sub nsecs_secs  { use integer; return $_[0] / $SECOND }
sub nsecs_nsecs { return $_[0] % $SECOND }
sub nsecs_usecs { use integer; return $_[0] / 1000 }
sub nsecs_str   { return sprintf '%5d.%09d', nsecs_secs($_[0]), nsecs_nsecs($_[0]) }
sub clear_term  { return print "\e[H\e[2J" }

1;
