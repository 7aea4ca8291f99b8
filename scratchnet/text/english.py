"""Built-in English word lists, model-written. They mark a network's input and build contrasts.

Stored networks have learned from these marks, so a released list never changes.
"""

import re

from scratchnet.text.tokens import NEGATIONS

# An entry lists alternatives that exclude each other, between bars. The words of one alternative
# mean about the same, or are irregular forms. An indented line continues its entry.
_CONTRARIES = """
increase rise rose risen grow grew grown growth climb gain raise boost expand surge soar jump
    enlarge swell escalate elevate | decrease fall fell fallen drop decline shrink shrank shrunk
    reduce reduction lower diminish cut plunge dwindle slump lessen dip
more greater larger bigger higher | less fewer smaller lower lesser
most greatest largest biggest highest maximum | least fewest smallest lowest minimum
large big huge vast giant enormous massive | small little tiny
high tall | low short
taller longer | shorter
tallest longest | shortest
long lengthy prolonged | short brief
lengthen extend prolong | shorten
above over | below under beneath
up upward | down downward
upper | lower
top | bottom
before earlier prior precede | after later follow
early | late
first earliest initial | last latest final
begin began begun start commence launch | end finish stop cease conclude halt
open | close shut
win won winner victory beat defeat triumph | lose lost loser loss
gain profit surplus | loss deficit lose lost
succeed success successful pass | fail failure unsuccessful
accept approve adopt endorse ratify pass | reject refuse veto decline dismiss
allow permit legalize legalise authorize authorise | ban forbid forbade forbidden prohibit outlaw
    bar
legal lawful | illegal unlawful
support back favour favor supporter | oppose against opposition opponent resist
agree consensus | disagree dispute
confirm admit prove | deny disprove refute
praise acclaim applaud | criticize criticise condemn pan
love like enjoy | hate dislike
friend ally friendly | enemy foe rival hostile
include inclusion | exclude omit exclusion
add | remove subtract
contain | lack
present presence | absent absence
cause induce trigger promote encourage stimulate | prevent inhibit suppress block discourage
activate enable | deactivate disable inhibit
improve improvement enhance better | worsen worse deteriorate impair degrade
good excellent | bad poor terrible
best | worst
help benefit beneficial helpful protect | harm harmful hurt damage hinder
safe harmless | dangerous unsafe hazardous harmful
toxic poisonous venomous | harmless edible
healthy | sick ill unhealthy
strong powerful strength | weak feeble weakness
stronger strengthen reinforce | weaker weaken
strongest | weakest
fast quick rapid swift | slow gradual
faster quicker accelerate speed hasten | slower slow delay decelerate
fastest | slowest
sudden abrupt | gradual
hot warm heat | cold cool chilly
hotter warmer | colder cooler
hottest warmest | coldest coolest
melt thaw | freeze froze frozen
wet humid moist damp rainy | dry arid
wetter | drier
wettest | driest
flood | drought
heavy | light lightweight
heavier | lighter
heaviest | lightest
bright light | dark dim
brighter lighter brighten | darker dimmer darken
thick dense | thin sparse
thicker denser thicken | thinner
wide broad | narrow
wider broader widen broaden | narrower narrow
deep | shallow
deeper | shallower
deepest | shallowest
hard firm | soft
harder harden | softer soften
rigid stiff | flexible
hard difficult | easy
harder | easier
simple | complex complicated
rough | smooth
sharp | blunt dull
steep | gentle flat
loud noisy | quiet silent
louder noisier | quieter
clean pure | dirty polluted
cleaner | dirtier
full | empty
fill | drain empty
rich wealthy affluent wealth | poor poverty
richer wealthier | poorer
richest wealthiest | poorest
expensive costly | cheap inexpensive affordable
dearer costlier | cheaper
free | paid
old ancient elderly | new young modern recent
older elder | younger newer
oldest eldest | youngest newest
adult | child children juvenile
senior | junior
major majority | minor minority
many numerous plenty | few
common frequent widespread abundant plentiful often usually | rare scarce uncommon seldom rarely
always | never
all every entire whole | none
complete full total entirely | partial partly incomplete
same identical similar alike equal | different distinct unequal
true correct accurate right | false wrong incorrect inaccurate
real genuine authentic | fake fictional forged
natural | artificial synthetic
wild | domestic domesticated tame captive
positive | negative
optimistic | pessimistic
happy glad pleased | sad unhappy
public | private secret
permanent lasting | temporary
mandatory compulsory required obligatory | optional voluntary
deliberate intentional | accidental
active | passive inactive dormant
stable steady constant | unstable volatile variable
severe serious harsh | mild
acute | chronic
benign | malignant
acidic acid | alkaline
fresh freshwater | salt salty saltwater
sweet | bitter sour
raw | cooked
solid | liquid | gas
transparent clear | opaque cloudy
visible | hidden invisible
alive living live survive | dead die died death extinct perish
born birth | die died death
guilty convict | innocent acquit
arrest capture imprison | release free
marry married marriage | divorce
war wartime | peace peacetime
violent | peaceful
attack offensive | defend defensive
advance forward | retreat backward withdraw withdrew recede
arrive arrival enter | depart departure leave left exit
join | leave left quit resign
stay remain keep kept retain | leave left abandon
hire appoint recruit | fire dismiss sack
promote promotion | demote relegate relegation
buy bought purchase acquire buyer | sell sold seller
lend lent | borrow
give gave given send sent | receive
import | export
save | spend spent waste
build built construct create erect | destroy demolish raze
establish found | abolish dissolve disband
repair restore fix | break broke broken damage
unite merge combine | divide split separate
connect link | disconnect isolate
attract | repel
absorb | emit reflect release
push | pull
float | sink sank sunk
appear emerge | disappear vanish
remember | forget forgot forgotten
expand | contract
tighten strict stricter | loosen relax lenient ease
ascend ascent uphill | descend descent downhill
inside within indoor internal inner interior | outside outdoor external outer exterior
near close nearby | far distant remote
nearer closer | farther further
nearest closest | farthest furthest
front ahead | back rear behind
left | right
clockwise | anticlockwise counterclockwise
horizontal | vertical
upstream | downstream
inland | coastal
onshore | offshore
urban city | rural countryside
local domestic national | foreign international global
native indigenous | invasive introduced
home | away abroad
north northern northward | south southern southward
east eastern eastward | west western westward
day daytime diurnal | night nighttime nocturnal
morning dawn sunrise | evening dusk sunset
past | future
spring | summer | autumn | winter
daily | weekly | monthly | yearly annual
minute | hour | day | week | month | year | decade | century
monday | tuesday | wednesday | thursday | friday | saturday | sunday
january | february | march | april | june | july | august | september | october | november |
    december
red | blue | green | yellow | black | white | brown | grey gray | purple | pink
gold golden | silver | bronze
wood wooden timber | stone | steel | iron | brick | concrete | glass | plastic
man men male | woman women female
boy | girl
father | mother
son | daughter
brother | sister
husband | wife
king | queen
ancestor predecessor | descendant successor
predator | prey
carnivore carnivorous | herbivore herbivorous
amateur | professional
civilian | military
liberal | conservative
comedy | tragedy
analog analogue | digital
manual | automatic
dominant | recessive
likely probable | unlikely improbable
famous | obscure unknown
thrive flourish prosper | struggle collapse
boom | recession bust
advantage | disadvantage drawback
reward | punish
overestimate | underestimate
maximize maximise | minimize minimise
single | multiple several
meet met hit achieve reach | miss
well | badly poorly
introduce impose | abolish repeal scrap lift
"""
_SYNONYMS = """
be is are was were been, have has had, do does did done, go went gone, come came, make made, take
took taken, get got, see saw seen, know knew known, say said state report announce, show shown
find found reveal demonstrate indicate, write wrote written author, speak spoke spoken, teach
taught, think thought believe, bring brought, catch caught, fight fought, hold held host, lead led
head, meet met, pay paid, run ran operate, sing sang sung, drive drove driven, fly flew flown, eat
ate eaten feed fed, drink drank, draw drew drawn, throw threw thrown, choose chose chosen select
pick, become became, stand stood, strike struck hit, steal stole stolen, wear wore worn, swim
swam, tell told, seek sought, shoot shot, dig dug, overtake overtook overtaken, need require, use
employ, produce manufacture make yield generate, discover find, lie lay located situated, name
call, film movie, study research trial experiment, company firm business, person people, doctor
physician, student pupil, worker employee staff, resident inhabitant population, car vehicle, ship
vessel boat, disease illness, drug medicine medication, cost price, kill slay, about around
roughly approximately nearly almost, mostly mainly largely chiefly, country nation, mouse mice,
foot feet, tooth teeth, percent cent
"""
_CARDINALS = """zero one two three four five six seven eight nine ten eleven twelve thirteen
fourteen fifteen sixteen seventeen eighteen nineteen twenty"""
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_TENS = "thirty forty fifty sixty seventy eighty ninety"

# For each entry, its alternatives; for each alternative, its words.
ENTRIES = [
    *(
        [part.split() for part in entry.split("|")]
        for entry in re.split(r"\n(?! )", _CONTRARIES.strip())
    ),
    *([part.split()] for part in _SYNONYMS.split(",")),
]
CARDINALS, ORDINALS = _CARDINALS.split(), _ORDINALS.split()
NUMBER_WORDS = {
    **{word: n for n, word in enumerate(CARDINALS)},
    **{word: n for n, word in enumerate(ORDINALS, 1)},
    **{word: 10 * n for n, word in enumerate(_TENS.split(), 3)},
    **{"half": 0.5, "once": 1, "single": 1, "twice": 2, "double": 2, "triple": 3, "dozen": 12},
}
MULTIPLIERS = {"hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
NEGATORS = NEGATIONS | {
    "neither",
    "none",
    "nobody",
    "nothing",
    "unable",
    "failed",
    "refused",
    "lacks",
}
NEGATIVE_PREFIXES = ("un", "in", "im", "ir", "il", "non", "dis")
PRONOUNS = frozenset({"he", "she", "it", "they", "his", "her", "its", "their"})
