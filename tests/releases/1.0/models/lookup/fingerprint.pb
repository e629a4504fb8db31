µ©´úêÖ·’ãüº‚œø¾Ç‘Æ¤Žáèæ¨µ éÅÑ¶ôä‚w(Ÿ§Á¢¡ö¥¿_2:'246504651336603072653763868902775024741Â>¿
tf_fingerprint_ext†Dfp1:00adbb13be08f986c90250e87ad7ad2eb54829ea3de7706c65881ff17202cb72 w1pYÌÊ—†Ž¸‚å'RŒ"Ì#t>«{®~€çd „*" LÏ\1ýób±³Üï êZ¼@Ä£·Ô›HB9* 4	YÀ©}ÛìšÐ×5j¸0„´hOeÙR"Ý~8µ$²2 dz˜Üß ;m×Ü~AHgÂo9ÕÉêàçaØyTü: ²´"¤4¤˜
«®’GŽá‰Q¥mÕ¿O«”.¸«ÄpÆB6
assets/vocab.txt x„­%_ëËØ.¸ô¸yb‰EŸÍ©36+w ãB6
saved_model.pb‡„ ¤™ôˆ‰fBÉ?Aw]öÖ¨·- lê<y#BN
'variables/variables.data-00000-of-00001˜ ÜR?4¾ºï‹ ·æsAKØ:”Úy×$†ƒâêÁB@
variables/variables.indexÆ šÂoTHúÞ
þ#Ñ-[ÓÙ.—-½Ä$éGîóz½‚-JD
_CHECKPOINTABLE_OBJECT_GRAPH" yÔä+ô*ìÍŠÄÀ
Ýú_[:ö¢Áçˆ>G.C.&g“Ë(JJ
!scores/.ATTRIBUTES/VARIABLE_VALUE" ®ƒ v;¶j-B4½`=÷×,urY‡W¥îÓ´¯îs ÇZD?ªÀ¡ÛÐ›,7¡úoËâ®Pµ.ëbpçÃ_F¾