# The common fields of the event whose handler runs. Each is -1 if the kernel has no such field.
package Perf::Trace::Context;
use strict;
use warnings;
use Exporter 'import';

our @EXPORT = qw(common_pc common_flags common_lock_depth);

sub common_pc         { return _field('common_preempt_count') }
sub common_flags      { return _field('common_flags') }
sub common_lock_depth { return _field('common_lock_depth') }

1;
