# The names that event formats give to the values and the bits of fields.
package Perf::Trace::Core;
use strict;
use warnings;
use Exporter 'import';

our @EXPORT = qw(define_flag_field define_flag_value flag_str
    define_symbolic_field define_symbolic_value symbol_str trace_flag_str);

my (%separators, %flags, %symbols);

sub define_flag_field     { $separators{"$_[0] $_[1]"} = $_[2]; return }
sub define_flag_value     { $flags{"$_[0] $_[1]"}{$_[2]} = $_[3]; return }
sub define_symbolic_field { $symbols{"$_[0] $_[1]"} //= {}; return }
sub define_symbolic_value { $symbols{"$_[0] $_[1]"}{$_[2]} = $_[3]; return }

sub _bit_names {
    my ($names, $value) = @_;
    return $names->{0} // () if $value == 0;
    my @found;
    for my $bits (sort { $a <=> $b } grep { $_ > 0 } keys %$names) {
        next if ($value & $bits) != $bits;
        push @found, $names->{$bits};
        $value ^= $bits;
    }
    return @found;
}

sub flag_str {
    my ($event, $field, $value) = @_;
    my $separator = $separators{"$event $field"};
    return join $separator ? " $separator " : '', _bit_names($flags{"$event $field"} // {}, 0 + $value);
}

sub symbol_str {
    my ($event, $field, $value) = @_;
    return $symbols{"$event $field"}{$value} // '';
}

sub trace_flag_str {
    my %names = (0 => 'NONE', 1 => 'IRQS_OFF', 2 => 'IRQS_NOSUPPORT', 4 => 'NEED_RESCHED',
        8 => 'HARDIRQ', 16 => 'SOFTIRQ');
    return join ' | ', _bit_names(\%names, 0 + $_[0]);
}

1;
