"""moto_server, with each SQS call made atomic.

moto serves calls on threads and changes its queues without a lock. On a busy machine it hands one message to two
receivers, or forgets one that arrives during a delete.
"""

from threading import Condition

from moto.server import main
from moto.sqs import models
from moto.sqs.responses import SQSResponse

turn = Condition()
call_action = SQSResponse.call_action


def call_action_in_turn(response):
    with turn:
        return call_action(response)


SQSResponse.call_action = call_action_in_turn
# A long poll waits on its queue's condition. When that is `turn`, it lets other calls in meanwhile.
models.Condition = lambda: turn

main()
